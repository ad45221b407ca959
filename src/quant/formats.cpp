#include "quant/formats.h"

#include <cmath>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/half.h"

namespace quern {
namespace {

std::string unsupported_type_name(uint32_t gguf_id) {
  static const std::map<uint32_t, std::string> names = {{9, "Q8_1"},   {15, "Q8_K"},  {24, "I8"},  {25, "I16"},
                                                        {26, "I32"},   {27, "I64"},   {28, "F64"}, {34, "TQ1_0"},
                                                        {35, "TQ2_0"}, {40, "NVFP4"}, {41, "Q1_0"}};
  const auto found = names.find(gguf_id);
  return found == names.end() ? concat("number ", gguf_id) : found->second;
}

uint32_t whole_codes(const Format& format, const uint8_t* block, int quad) {
  const Coding& coding = format.coding;
  const uint32_t codes = coding.code_bits == 0 ? 0 : format.codes(block, quad);
  if (coding.grid.empty()) return codes;
  const uint32_t point = coding.grid[format.point(block, 4 * quad / coding.run_weights)];
  return point_codes(point, 4 * quad % coding.run_weights, codes);
}

void decode_block(const Format& format, const uint8_t* block, float* weights) {
  const Coding& coding = format.coding;
  for (int first = 0; first < format.block_weights; first += coding.group_weights) {
    const GroupScales group = format.scales(block, first / coding.group_weights);
    const float block_scale = coding.scale_is_exponent ? std::ldexp(coding.unit, group.scale - 127)
                                                       : coding.unit * half_to_float(group.scale);
    const float scale = block_scale * group.sub_scale;
    const float offset = half_to_float(group.offset) * group.sub_offset;
    for (int i = first; i < first + coding.group_weights; i += 4) {
      const uint32_t codes = whole_codes(format, block, i / 4);
      for (int j = 0; j < 4; ++j) {
        const int code = codes >> 8 * j & 255;
        weights[i + j] = scale * (coding.levels.empty() ? code - coding.zero : coding.levels[code]) + offset;
      }
    }
  }
}

}  // namespace

const Format& format_with_id(uint32_t gguf_id, std::string_view tensor) {
  std::vector<std::string_view> supported;
  for (const Format* format : kFormats) {
    if (format->gguf_id == gguf_id) return *format;
    supported.push_back(format->name);
  }
  fail("tensor ", tensor, " has the unsupported weight type ", unsupported_type_name(gguf_id),
       " (supported: ", join(supported), ")");
}

void decode(const Format& format, const uint8_t* bytes, std::span<float> weights) {
  for (size_t i = 0; i < weights.size(); i += format.block_weights, bytes += format.block_bytes) {
    switch (format.storage) {
      case Storage::kF32: weights[i] = std::bit_cast<float>(load_u32(bytes)); break;
      case Storage::kF16: weights[i] = half_to_float(load_u16(bytes)); break;
      case Storage::kBF16: weights[i] = bfloat_to_float(load_u16(bytes)); break;
      case Storage::kBlocks: decode_block(format, bytes, &weights[i]); break;
    }
  }
}

}  // namespace quern
