#include "engine/convert/experts.h"

#include "base/error.h"

namespace quern::conversion {
namespace {

/// One of an expert's three matrices.
struct Role {
  const char* name;
  const char* mixtral_name;
  const char* stack;  ///< the tensor that has it for all experts
  int place;          ///< among each expert's matrices in the stack
  int places;
};

constexpr Role kGate{"gate", "w1", "gate_up_proj", 0, 2};
constexpr Role kUp{"up", "w3", "gate_up_proj", 1, 2};
constexpr Role kDown{"down", "w2", "down_proj", 0, 1};

void add_matrices(const LayerBuilder& layer, const Role& role, int64_t inputs, int64_t outputs, int64_t count) {
  const std::string module = layer.source("mlp.experts.");
  const auto find_matrix = [=](Checkpoint& checkpoint, int64_t expert) {
    if (const std::string stack = module + role.stack; checkpoint.find(stack) != nullptr) {
      return matrix_of(checkpoint.take(stack, {inputs, role.places * outputs, count}), inputs, outputs,
                       expert * role.places + role.place);
    }
    std::string name = concat(module, expert, '.', role.mixtral_name, ".weight");
    if (checkpoint.find(name) == nullptr) name = concat(module, expert, '.', role.name, "_proj.weight");
    return matrix_of(checkpoint.take(name, {inputs, outputs}), inputs, outputs);
  };
  layer.add("mlp.experts", concat("ffn_", role.name, "_exps.weight"), {inputs, outputs, count}).gather = gather_experts(
      count, [=](Checkpoint& checkpoint, int64_t expert) { return Piece{find_matrix(checkpoint, expert), outputs}; });
}

}  // namespace

ExpertSizes describe_experts(Builder& model, const std::string& hidden, const std::string& used) {
  constexpr int64_t kMaxExperts = 1 << 12;
  const int64_t count =
      model.setting("num_experts").or_else(model.setting("num_local_experts")).integer(1, kMaxExperts);
  model.set("expert_count", Value::u32(count));
  model.set("expert_used_count", Value::u32(model.setting(used).integer(1, count)));
  return {count, model.copy_size("expert_feed_forward_length", hidden)};
}

Gather gather_experts(int64_t count, const std::function<Piece(Checkpoint&, int64_t)>& find) {
  return [=](Checkpoint& checkpoint) {
    std::vector<Piece> pieces(count);
    for (int64_t expert = 0; expert < count; ++expert) pieces[expert] = find(checkpoint, expert);
    return pieces;
  };
}

void add_router(const LayerBuilder& layer, const std::string& from, const ExpertSizes& sizes, bool has_bias) {
  // Rounding would change which experts are chosen.
  layer.add_linear(from, "ffn_gate_inp", layer.model.width, sizes.count, has_bias).stays_f32 = true;
}

void add_experts(const LayerBuilder& layer, const ExpertSizes& sizes) {
  add_router(layer, "mlp.gate", sizes);
  add_matrices(layer, kGate, layer.model.width, sizes.hidden, sizes.count);
  add_matrices(layer, kUp, layer.model.width, sizes.hidden, sizes.count);
  add_matrices(layer, kDown, sizes.hidden, layer.model.width, sizes.count);
}

}  // namespace quern::conversion
