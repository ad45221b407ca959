#include "backend/gpu/kernel_source.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/half.h"
#include "ops/backend.h"
#include "ops/ops.h"

namespace quern::gpu {
namespace {

std::string literal(float value) { return concat(std::hexfloat, value, "F"); }

std::string words_of(std::span<const uint32_t> words) { return join(words, "U, ") + "U"; }

void define_constants(KernelSpec& spec) {
  for (const auto& [name, value] : {std::pair("kIdentity", Activation::kIdentity),
                                    {"kSigmoid", Activation::kSigmoid},
                                    {"kGelu", Activation::kGelu},
                                    {"kClampedSilu", Activation::kClampedSilu}}) {
    spec.define(name, static_cast<int>(value));
  }
  for (const auto& [name, value] : {std::pair("kF32", Storage::kF32),
                                    {"kF16", Storage::kF16},
                                    {"kBF16", Storage::kBF16},
                                    {"kBlocks", Storage::kBlocks}})
    spec.define(name, static_cast<int>(value));
  for (const auto& [name, value] : {std::pair("kGeluFactor", kGeluFactor),
                                    {"kGeluCubic", kGeluCubic},
                                    {"kClampedSlope", kClampedSlope},
                                    {"kClampedLimit", kClampedLimit},
                                    {"kLargestHalf", kLargestHalf},
                                    {"kLengthEpsilon", DeltaRule::kLengthEpsilon}}) {
    spec.define(name, literal(value));
  }
  spec.define("kPageTokens", kPageTokens);
}

void define_format(KernelSpec& spec, const Format& format) {
  const UnitShape unit(format);
  spec.define("STORAGE", static_cast<int>(format.storage))
      .define("UNIT_WEIGHTS", unit.weights)
      .define("UNIT_WORDS", unit.words);
  if (format.storage != Storage::kBlocks) return;
  const Coding& coding = format.coding;
  const std::string name = lower_case(format.name);
  spec.define("BLOCK_WEIGHTS", format.block_weights).define("BLOCK_BYTES", format.block_bytes);
  spec.define("GROUP_WEIGHTS", coding.group_weights)
      .define("ZERO", coding.zero)
      .define("HAS_OFFSET", coding.has_offset);
  spec.define("SCALES", name + "_scales")
      .define("SCALE_UNIT", literal(coding.unit))
      .define("SCALE_IS_EXPONENT", coding.scale_is_exponent);
  if (format.codes != nullptr) spec.define("CODES", name + "_codes");
  if (!coding.grid.empty())
    spec.define("GRID", words_of(coding.grid))
        .define("POINT", name + "_point")
        .define("RUN_WEIGHTS", coding.run_weights);
  if (!coding.levels.empty()) {
    std::array<uint32_t, 4> table{};
    std::ranges::copy(coding.levels, reinterpret_cast<int8_t*>(table.data()));
    spec.define("LEVELS", words_of(table));
  }
}

/// Joins headers into one text, since not every compiler can include from memory.
class Assembler {
 public:
  void include(const std::string& path) {
    if (!included_.insert(path).second) return;
    constexpr std::string_view kInclude = "#include \"";
    const bool is_format = path.starts_with("quant/");
    if (embedded_header(path).empty()) fail("there is no header ", path);
    std::istringstream lines{std::string(embedded_header(path))};
    bool is_in_c_part = false;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(kInclude)) {
        include(line.substr(kInclude.size(), line.rfind('"') - kInclude.size()));
      } else if (is_format) {
        add_c_part(line, is_in_c_part);
      } else if (line != "#pragma once") {
        text += line + '\n';
      }
    }
  }

  std::string text;

 private:
  /// Of a format's header, kernels get GroupScales and the plain inline functions. Only a declaration's first line and
  /// its closing brace are not indented.
  void add_c_part(std::string line, bool& is_in_c_part) {
    constexpr std::string_view kInline = "inline ";
    if (line.starts_with(kInline) && !line.starts_with("inline constexpr")) {
      line.replace(0, kInline.size(), "FUNCTION ");
      is_in_c_part = true;
    } else if (line.starts_with("struct GroupScales")) {
      text += "typedef struct GroupScales GroupScales;\n";
      is_in_c_part = true;
    }
    if (is_in_c_part) text += line + '\n';
    if (!line.starts_with(' ') && (line.ends_with('}') || line == "};")) is_in_c_part = false;
  }

  std::set<std::string> included_;
};

}  // namespace

UnitShape::UnitShape(const Format& format) : weights(std::max(64, format.block_weights)) {
  // Padding to a whole word costs little in a large block, and too much in small ones.
  if (format.block_weights < weights && format.bytes(weights) % 4 != 0) weights *= 2;
  bytes = static_cast<int>(format.bytes(weights));
  words = static_cast<int>(ceil_div(bytes, 4));
}

std::string kernel_source(const KernelSpec& spec, const DeviceInfo& device) {
  const int sub_group =
      spec.tiles == KernelSpec::Tiles::kMatrices ? device.limits.matrix_sub_group : device.limits.sub_group;
  KernelSpec whole = spec;
  whole.define("GROUP", spec.group).define("SUB_GROUP", sub_group).define("ON_CPU", device.is_cpu());
  if (spec.format != nullptr) define_format(whole, *spec.format);
  define_constants(whole);

  Assembler source;
  source.text = whole.defines;
  source.include(concat("backend/gpu/", device.api, "/language.h"));
  if (spec.format != nullptr && spec.format->storage == Storage::kBlocks)
    source.include(concat("quant/formats/", lower_case(spec.format->name), ".h"));
  if (spec.tiles == KernelSpec::Tiles::kPlain) source.include("backend/gpu/kernels/plain_tile.h");
  if (spec.tiles == KernelSpec::Tiles::kMatrices) source.include(concat("backend/gpu/", device.api, "/tile.h"));
  source.include(concat("backend/gpu/kernels/", spec.name, ".h"));
  return source.text;
}

}  // namespace quern::gpu
