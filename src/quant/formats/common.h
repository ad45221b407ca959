#pragma once

// What every block format's header builds on. GPU kernels are given these headers' plain `inline` functions and
// GroupScales, which therefore keep to the C that GPU languages share. They call format NAME's as name_codes(),
// name_scales() and name_point().
//
// A block format gives each weight an unsigned code, and each group of 16 or 32 weights its GroupScales:
//
//   weight = unit * scale * sub_scale * level + offset * sub_offset
//
// The level is code - zero, unless the format has a table of them.

#include <cstdint>
#include <span>
#include <string_view>

namespace quern {

struct GroupScales {
  uint16_t scale;   ///< F16 or an exponent, the same for a whole block
  uint16_t offset;  ///< F16, the same for a whole block
  int sub_scale;
  int sub_offset;
};

inline uint16_t load_u16(const uint8_t* bytes) { return bytes[0] | bytes[1] << 8; }

inline uint32_t load_u32(const uint8_t* bytes) {
  return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/// Bits [shift, shift + width) of each of four bytes, moved to the bottom of its byte.
inline uint32_t byte_fields(const uint8_t* bytes, int shift, int width) {
  return load_u32(bytes) >> shift & 0x01010101U * ((1U << width) - 1);
}

/// Four of the 32 nibbles in 16 bytes, where the low nibbles come first.
inline uint32_t split_nibbles(const uint8_t* bytes, int quad) {
  return byte_fields(bytes + 4 * (quad & 3), quad & 4, 4);
}

/// One of a run of nibbles, where each byte's low one comes first.
inline int nibble(const uint8_t* bytes, int index) { return bytes[index >> 1] >> 4 * (index & 1) & 15; }

/// Four bits, each as the bottom bit of a byte.
inline uint32_t spread_nibble(uint32_t bits) { return bits * 0x00204081U & 0x01010101U; }

inline GroupScales scale_and_sub_scale(const uint8_t* scale, int sub_scale) {
  const GroupScales scales = {load_u16(scale), 0, sub_scale, 0};
  return scales;
}

/// For a block that starts with its scale, or with its scale and offset. Its only group is group 0.
inline GroupScales leading_scales(const uint8_t* block, int group, int has_offset) {
  (void)group;
  const GroupScales scales = {load_u16(block), (uint16_t)(has_offset ? load_u16(block + 2) : 0), 1, has_offset};
  return scales;
}

/// The codes of four weights of a grid's point, from its weight `first` on, with each sign as the fourth bit.
inline uint32_t point_codes(uint32_t point, int first, uint32_t signs) {
  return (point >> first & 0x0f0f0f0fU) | signs << 3;
}

/// Four codes below 128, each less `zero` as a signed byte. The top bits keep a borrow from crossing into the next
/// byte, so this is three plain operations, where a vector subtraction is done byte by byte on some GPUs.
inline uint32_t codes_less_zero(uint32_t codes, int zero) {
  return ((codes | 0x80808080U) - 0x01010101U * zero) ^ 0x80808080U;
}

/// The ranges of a block format's numbers. Back ends choose their layouts and kernels from this alone.
struct Coding {
  int code_bits = 0;               ///< of what Format::codes gives
  int zero = 0;                    ///< 0 in a format with offsets or a table
  std::span<const int8_t> levels;  ///< none, or 16
  /// In a format with a grid, each point's codes: those of 4 weights in its low nibbles, and of any more in its high.
  std::span<const uint32_t> grid;
  int run_weights = 0;  ///< that one point stands for
  int group_weights = 32;
  bool has_offset = false;
  bool scale_is_exponent = false;  ///< whether a scale is 2^(byte - 127), and not F16
  float unit = 1;
  int sub_scale_bits = 0;  ///< that hold a sub_scale's steps from the least, or a sub_offset; 0 where both are always 1
  int least_sub_scale = 0;
  int sub_scale_step = 1;
};

enum class Storage { kF32, kF16, kBF16, kBlocks };

/// A weight type of GGUF. There is one object for each, so formats compare by address.
struct Format {
  std::string_view name;
  uint32_t gguf_id;
  int block_weights;
  int block_bytes;
  Storage storage = Storage::kBlocks;
  Coding coding;
  /// The codes of weights 4 * quad to 4 * quad + 3 of a block, a byte each, the first lowest.
  uint32_t (*codes)(const uint8_t* block, int quad) = nullptr;
  GroupScales (*scales)(const uint8_t* block, int group) = nullptr;
  /// Where a run of a block's weights stands in the grid.
  int (*point)(const uint8_t* block, int run) = nullptr;

  /// `weights` is a multiple of block_weights.
  constexpr int64_t bytes(int64_t weights) const { return weights / block_weights * block_bytes; }
};

}  // namespace quern
