#include "quern/convert.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "base/file_error.h"
#include "engine/convert/convert.h"
#include "engine/convert/families.h"
#include "engine/convert/vocabulary.h"
#include "files/gguf_writer.h"
#include "files/safetensors.h"

namespace quern {
namespace {

using namespace conversion;
using Value = MetadataValue;

/// A type of file, named after its matrices' format.
struct Recipe {
  const Format* matrices;
  const Format* head;
  int64_t file_type;  ///< llama.cpp's number for it
};

constexpr std::array kRecipes{Recipe{&kF16, &kF16, 1}, Recipe{&kBF16, &kBF16, 32}, Recipe{&kQ8_0, &kQ8_0, 7},
                              Recipe{&kQ4_0, &kQ8_0, 2}};

const Recipe& find_recipe(std::string_view type) {
  for (const Recipe& recipe : kRecipes) {
    if (recipe.matrices->name == upper_case(type)) return recipe;
  }
  fail("safetensors cannot be converted to ", type, " (supported: ", join(conversion_types()), ")");
}

/// The folder's name, or the repository's for a snapshot in the Hugging Face cache.
std::string model_name(const std::filesystem::path& folder) {
  const std::filesystem::path path = std::filesystem::canonical(folder);
  const std::string repository = path.parent_path().parent_path().filename();
  if (path.parent_path().filename() != "snapshots" || !repository.starts_with("models--")) return path.filename();
  return repository.substr(repository.rfind("--") + 2);
}

void describe_sampling(const Json& advice, Metadata& metadata) {
  for (const auto& [source, target] : {std::pair{"temperature", "temp"},
                                       {"top_p", "top_p"},
                                       {"min_p", "min_p"},
                                       {"repetition_penalty", "penalty_repeat"}}) {
    if (advice[source]) metadata.set(concat("general.sampling.", target), Value::f32(advice[source].real(0, 1e6)));
  }
  if (const Json top_k = advice["top_k"])
    metadata.set("general.sampling.top_k", {ValueType::kI32, false, Value::Integers{top_k.integer(-1, INT32_MAX)}});
}

Blueprint describe_model(const std::filesystem::path& folder, const Recipe& recipe) {
  if (!std::filesystem::is_directory(folder)) fail(folder.string(), " is not a folder");
  Blueprint blueprint = read_blueprint(Json::of_file(folder / "config.json"));
  blueprint.metadata.set("general.name", Value::string(model_name(folder)));
  blueprint.metadata.set("general.file_type", Value::u32(recipe.file_type));
  blueprint.metadata.set("general.quantization_version", Value::u32(2));
  describe_sampling(Json::of_optional_file(folder / "generation_config.json"), blueprint.metadata);
  describe_vocabulary(folder, blueprint.vocabulary_size, blueprint.metadata);
  return blueprint;
}

/// A tensor on its way into the file.
struct Transfer {
  Tensor target;
  std::vector<Piece> pieces;
};

bool have_same_weights(const Tensor& a, const Tensor& b) {
  constexpr int64_t kChunkBytes = 1 << 20;
  if (a.format != b.format || a.shape != b.shape) return false;
  for (int64_t first = 0; first < a.bytes(); first += kChunkBytes) {
    const auto chunk = [&](const Tensor& tensor) {
      return std::span(tensor.data + first, std::min(kChunkBytes, a.bytes() - first));
    };
    if (!std::ranges::equal(chunk(a), chunk(b))) return false;
    release_pages(chunk(a));
    release_pages(chunk(b));
  }
  return true;
}

/// Some tied models store the head too. Like transformers, keep one that differs from the embedding.
bool has_tied_head(const Blueprint& blueprint, const Checkpoint& checkpoint) {
  const Tensor* embedding = checkpoint.find(Blueprint::kEmbedding);
  const Tensor* head = checkpoint.find(Blueprint::kHead);
  return blueprint.tied_head && embedding != nullptr && (head == nullptr || have_same_weights(*head, *embedding));
}

std::vector<Piece> find_pieces(const TensorMapping& mapping, Checkpoint& checkpoint) {
  if (mapping.gather) return mapping.gather(checkpoint);
  const Tensor& stored = checkpoint.take(mapping.source, mapping.shape);
  const int64_t columns = mapping.shape.size() == 1 ? 1 : mapping.shape.front();
  const int64_t rows = stored.rows() * stored.columns() / columns;
  return {{.stored = matrix_of(stored, columns, rows),
           .rows = rows,
           .row_order = mapping.outputs,
           .column_order = mapping.inputs,
           .adjust = mapping.adjust}};
}

const Format* choose_format(const TensorMapping& mapping, const Piece& piece, const Format* wanted) {
  if (piece.exponents) return &kMXFP4;
  if (mapping.stays_f32 || mapping.shape.size() == 1) return &kF32;
  return mapping.shape.front() % wanted->block_weights == 0 ? wanted : &kF16;
}

std::vector<Transfer> plan_transfers(const Blueprint& blueprint, Checkpoint checkpoint, const Recipe& recipe) {
  const bool is_tied = has_tied_head(blueprint, checkpoint);
  if (is_tied) checkpoint.ignore(Blueprint::kHead);
  for (const std::string& name : blueprint.unneeded) checkpoint.ignore(name);
  std::vector<Transfer> transfers;
  for (const TensorMapping& mapping : blueprint.tensors) {
    if (is_tied && mapping.source == Blueprint::kHead) continue;
    std::vector<Piece> pieces = find_pieces(mapping, checkpoint);
    const bool is_head = mapping.source == (is_tied ? Blueprint::kEmbedding : Blueprint::kHead);
    const Format* format = choose_format(mapping, pieces.front(), is_head ? recipe.head : recipe.matrices);
    transfers.push_back({{mapping.target, format, mapping.shape}, std::move(pieces)});
  }
  checkpoint.expect_all_used();
  if (const std::vector<float>& divisors = blueprint.rope_divisors; !divisors.empty()) {
    const Tensor table{
        "rope_freqs.weight", &kF32, {std::ssize(divisors)}, reinterpret_cast<const uint8_t*>(divisors.data())};
    transfers.push_back({table, {Piece{table, 1}}});
  }
  return transfers;
}

void write_model(const std::filesystem::path& folder, const std::filesystem::path& output, const Recipe& recipe,
                 const Progress& progress) {
  const Blueprint blueprint = describe_model(folder, recipe);
  const Safetensors weights(folder);
  const std::vector<Transfer> transfers = plan_transfers(blueprint, Checkpoint(weights), recipe);

  std::vector<Tensor> targets;
  int64_t total = 0;
  for (const Transfer& transfer : transfers) {
    targets.push_back(transfer.target);
    total += transfer.target.bytes();
  }
  const std::string task = concat("converting to ", recipe.matrices->name);
  int64_t done = 0;
  GgufWriter writer(output, blueprint.metadata, targets);
  const auto write = [&](std::span<const uint8_t> bytes) {
    writer.append(bytes);
    if (progress) progress(task, done += std::ssize(bytes), total);
  };
  for (const Transfer& transfer : transfers) {
    for (const Piece& piece : transfer.pieces) encode_piece(piece, *transfer.target.format, write);
  }
  writer.commit();
}

}  // namespace

std::set<std::string_view> conversion_types() {
  std::set<std::string_view> types;
  for (const Recipe& recipe : kRecipes) types.insert(recipe.matrices->name);
  return types;
}

bool describes_model(std::string_view file) {
  constexpr std::array kFiles{"config.json",           "generation_config.json",  "tokenizer.json",
                              "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"};
  return std::ranges::contains(kFiles, file) || file.starts_with("additional_chat_templates/");
}

void check_description(const std::filesystem::path& folder, std::string_view type) {
  describe_model(folder, find_recipe(type));
}

void convert(const std::filesystem::path& folder, const std::filesystem::path& output, std::string_view type,
             const Progress& progress) {
  try {
    write_model(folder, output, find_recipe(type), progress);
  } catch (const std::filesystem::filesystem_error& error) {
    fail_on_file(error);
  }
}

}  // namespace quern
