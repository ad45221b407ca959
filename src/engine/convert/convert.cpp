#include "quern/convert.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "base/file_error.h"
#include "engine/convert/convert.h"
#include "engine/convert/families.h"
#include "engine/convert/vocabulary.h"
#include "files/gguf_writer.h"
#include "files/hub/choice.h"
#include "files/safetensors.h"
#include "quant/encode.h"

namespace quern {
namespace {

using Value = MetadataValue;

constexpr int64_t kChunkWeights = 1 << 20;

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
  Tensor source;
  Tensor target;
  int64_t interleaved_head = 0;
};

bool have_same_weights(const Tensor& a, const Tensor& b) {
  if (a.format != b.format || a.shape != b.shape) return false;
  for (int64_t first = 0; first < a.bytes(); first += kChunkWeights) {
    const auto chunk = [&](const Tensor& tensor) {
      return std::span(tensor.data + first, std::min(kChunkWeights, a.bytes() - first));
    };
    if (!std::ranges::equal(chunk(a), chunk(b))) return false;
    release_file_pages(chunk(a));
    release_file_pages(chunk(b));
  }
  return true;
}

/// In the order of safetensors.
std::string shape_text(const std::vector<int64_t>& shape) {
  return join(std::vector(shape.rbegin(), shape.rend()), " x ");
}

std::vector<Transfer> plan_transfers(const Blueprint& blueprint, std::map<std::string, Tensor> unclaimed,
                                     const Recipe& recipe) {
  // Some tied models store the head too. Like transformers, keep one that differs from the embedding.
  const bool is_tied = blueprint.tied_head && unclaimed.contains(Blueprint::kEmbedding) &&
                       (!unclaimed.contains(Blueprint::kHead) ||
                        have_same_weights(unclaimed.at(Blueprint::kHead), unclaimed.at(Blueprint::kEmbedding)));
  std::vector<Transfer> transfers;
  for (const TensorMapping& mapping : blueprint.tensors) {
    const auto found = unclaimed.extract(mapping.source);
    if (is_tied && mapping.source == Blueprint::kHead) continue;
    if (!found) fail("the weights lack the tensor ", mapping.source);
    if (found.mapped().shape != mapping.shape) {
      fail("tensor ", mapping.source, " has the shape ", shape_text(found.mapped().shape), ", but config.json implies ",
           shape_text(mapping.shape));
    }
    const bool is_head = mapping.source == (is_tied ? Blueprint::kEmbedding : Blueprint::kHead);
    const Format* format = is_head ? recipe.head : recipe.matrices;
    if (mapping.shape.front() % format->block_weights != 0) format = &kF16;
    if (mapping.shape.size() == 1) format = &kF32;
    transfers.push_back({found.mapped(), {mapping.target, format, mapping.shape}, mapping.interleaved_head});
  }
  for (const auto& [name, tensor] : unclaimed) {
    // Old checkpoints store RoPE's frequencies, which follow from the configuration.
    if (!name.ends_with(".rotary_emb.inv_freq")) fail("the weights have the unknown tensor ", name);
  }
  if (const std::vector<float>& divisors = blueprint.rope_divisors; !divisors.empty()) {
    const Tensor table{
        "rope_freqs.weight", &kF32, {std::ssize(divisors)}, reinterpret_cast<const uint8_t*>(divisors.data())};
    transfers.push_back({table, table});
  }
  return transfers;
}

void check_range(std::span<const float> weights, const Transfer& transfer) {
  const float largest = largest_weight(*transfer.target.format);
  for (const float weight : weights) {
    if (std::abs(weight) <= largest) continue;
    if (!std::isfinite(weight)) fail("tensor ", transfer.source.name, " holds ", weight, ": the weights are damaged");
    fail("tensor ", transfer.source.name, " holds ", weight, ", which overflows ", transfer.target.format->name,
         ": convert to BF16");
  }
}

/// Writes the tensor in chunks, and tells `advance` how many source bytes each took.
void write_tensor(const Transfer& transfer, GgufWriter& writer, const std::function<void(int64_t)>& advance) {
  const Tensor& source = transfer.source;
  // Each weight of a bias belongs to one output, as each row of a matrix does.
  const int64_t length = source.shape.size() == 1 ? 1 : source.columns();
  const int64_t outputs = source.rows() * source.columns() / length;
  const int64_t stride = source.format->bytes(length);
  const int64_t head = std::max<int64_t>(transfer.interleaved_head, 1);
  const int64_t chunk = round_up(ceil_div(kChunkWeights, length), head);

  std::vector<float> weights;
  std::vector<uint8_t> bytes;
  for (int64_t first = 0; first < outputs; first += chunk) {
    const int64_t count = std::min(chunk, outputs - first);
    const std::span stored(source.data + first * stride, count * stride);
    weights.resize(count * length);
    for (int64_t output = 0; output < count; ++output) {
      const int64_t within = output % head;
      const int64_t from = output - within + within / 2 + within % 2 * (head / 2);
      decode(*source.format, &stored[from * stride], std::span(weights).subspan(output * length, length));
    }
    if (source.in_mapped_file) release_file_pages(stored);
    check_range(weights, transfer);
    bytes.resize(transfer.target.format->bytes(std::ssize(weights)));
    encode(*transfer.target.format, weights, bytes.data());
    writer.append(bytes);
    advance(std::ssize(stored));
  }
}

void write_model(const std::filesystem::path& folder, const std::filesystem::path& output, const Recipe& recipe,
                 const Progress& progress) {
  const Blueprint blueprint = describe_model(folder, recipe);
  const Safetensors weights(folder);
  const std::vector<Transfer> transfers = plan_transfers(blueprint, weights.tensors(), recipe);

  std::vector<Tensor> targets;
  int64_t total = 0;
  for (const Transfer& transfer : transfers) {
    targets.push_back(transfer.target);
    total += transfer.source.bytes();
  }
  const std::string task = concat("converting to ", recipe.matrices->name);
  int64_t done = 0;
  GgufWriter writer(output, blueprint.metadata, targets);
  for (const Transfer& transfer : transfers) {
    write_tensor(transfer, writer, [&](int64_t bytes) {
      if (progress) progress(task, done += bytes, total);
    });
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
  return std::ranges::count(kFiles, file) != 0 || file.starts_with("additional_chat_templates/");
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
