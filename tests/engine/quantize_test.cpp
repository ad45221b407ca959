#include "quern/quantize.h"

#include <cmath>
#include <set>

#include "files/gguf.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {
namespace {

class Quantize : public testing::Test {
 protected:
  Quantize() { model.tensors.clear(); }

  void add(const std::string& name, const std::vector<int64_t>& shape) {
    model.tensors[name] = model.random.of(model.random.values(shape.front() * Tensor{.shape = shape}.rows()), shape);
  }

  Gguf quantized(std::string_view type, const QuantizeOptions& options = {}) {
    quantize(model.save(input), output, type, options);
    return Gguf(output);
  }

  ptrdiff_t files() const { return std::distance(std::filesystem::directory_iterator(folder.path()), {}); }

  ScratchFolder folder;
  TinyModel model;
  std::filesystem::path input = folder.path() / "in.gguf";
  std::filesystem::path output = folder.path() / "out.gguf";
};

std::string_view type_of(const Gguf& file, const std::string& name) { return file.find(name)->format->name; }

// The favoured layers are those in a 16-layer Q4_K_M file from llama-quantize.
TEST_F(Quantize, FavoursLlamaCppsLayers) {
  for (int layer = 0; layer < 16; ++layer) {
    for (const char* name : {"attn_v", "ffn_down", "ffn_up"})
      add(concat("blk.", layer, '.', name, ".weight"), {256, 2});
  }
  const Gguf file = quantized("Q4_K_M");
  for (int layer = 0; layer < 16; ++layer) {
    const char* expected = std::set{0, 1, 4, 7, 10, 13, 14, 15}.contains(layer) ? "Q6_K" : "Q4_K";
    EXPECT_EQ(type_of(file, concat("blk.", layer, ".attn_v.weight")), expected);
    EXPECT_EQ(type_of(file, concat("blk.", layer, ".ffn_down.weight")), expected);
    EXPECT_EQ(type_of(file, concat("blk.", layer, ".ffn_up.weight")), "Q4_K");
  }
  EXPECT_EQ(file.metadata().integer("general.file_type"), 15);
}

TEST_F(Quantize, ChoosesByRoleAndRowLength) {
  const std::vector<std::tuple<std::string, std::vector<int64_t>, std::string>> cases{
      {"token_embd.weight", {256, 4}, "Q6_K"},     {"blk.0.ffn_up_exps.weight", {256, 9, 3}, "Q5_K"},
      {"blk.0.ffn_up_exps.bias", {256, 3}, "F32"}, {"blk.0.ffn_gate_inp.weight", {256, 3}, "F32"},
      {"blk.0.attn_norm.weight", {256}, "F32"},    {"blk.0.ssm_conv1d.weight", {4, 64}, "F32"},
      {"blk.0.attn_q.weight", {96, 2}, "Q5_1"},    {"blk.0.attn_k.weight", {40, 2}, "F16"}};
  for (const auto& [name, shape, type] : cases) add(name, shape);
  const Gguf file = quantized("q5_k_m", {.threads = 3});
  for (const auto& [name, shape, type] : cases) {
    EXPECT_EQ(type_of(file, name), type) << name;
    EXPECT_THAT(file.find(name)->decoded(), testing::Pointwise(testing::FloatNear(0.1), model.tensors[name].decoded()));
  }
}

TEST_F(Quantize, ObeysOptionsForTheEnds) {
  add("token_embd.weight", {256, 2});
  add("output.weight", {256, 2});
  EXPECT_EQ(type_of(quantized("Q4_0"), "output.weight"), "Q6_K");
  EXPECT_EQ(type_of(quantized("Q4_0"), "token_embd.weight"), "Q4_0");
  EXPECT_EQ(type_of(quantized("Q4_0", {.is_pure = true}), "output.weight"), "Q4_0");
  EXPECT_EQ(type_of(quantized("Q4_0", {.leaves_output = true}), "output.weight"), "F32");
  EXPECT_EQ(type_of(quantized("Q4_0", {.output_type = "q8_0"}), "output.weight"), "Q8_0");
  EXPECT_EQ(type_of(quantized("Q4_0", {.embedding_type = "bf16"}), "token_embd.weight"), "BF16");
  EXPECT_ERROR(quantized("Q4_0", {.output_type = "iq1_s"}), "iq1_s");
}

TEST_F(Quantize, JoinsASplitModelAndSparesItsParts) {
  model.metadata.set("split.count", MetadataValue::u32(2));
  model.metadata.set("split.tensors.count", MetadataValue::u32(2));
  std::vector<std::filesystem::path> parts;
  for (int part = 0; part < 2; ++part) {
    model.tensors.clear();
    add(concat("blk.", part, ".ffn_up.weight"), {32, 2});
    model.metadata.set("split.no", MetadataValue::u32(part));
    parts.push_back(model.save(folder.path() / concat("m-F16-0000", part + 1, "-of-00002.gguf")));
  }
  EXPECT_ERROR(quantize(parts[0], parts[1], "Q8_0"), "destroy the input");
  EXPECT_EQ(quantized_path(parts[0], "q8_0"), folder.path() / "m-Q8_0.gguf");
  quantize(parts[0], output, "Q8_0");
  EXPECT_EQ(Gguf(output).tensors().size(), 2);
  EXPECT_FALSE(Gguf(output).metadata().contains("split.count"));
}

TEST_F(Quantize, LeavesNoFileAfterAFailure) {
  add("output.weight", {32, 2});
  EXPECT_ERROR(quantize(model.save(input), output, "Q8_0", {}, [](auto...) { fail("stopped"); }), "stopped");
  model.tensors["output.weight"] = model.random.of(std::vector<float>(64, NAN), {32, 2});
  EXPECT_ERROR(quantized("Q8_0"), "output.weight holds nan");
  EXPECT_EQ(files(), 1);
}

}  // namespace
}  // namespace quern
