#pragma once

// How a strip of a block format lies in memory: the same bits as in the file, in the order that vectors want.

#include <bit>
#include <cstddef>

#include "backend/cpu/kernels/grid_runs.h"
#include "backend/cpu/kernels/quantized_input.h"

namespace quern::cpu::QUERN_TIER {

/// A format's levels as Dot takes them: byte = level + kZero.
template <const Format& Source>
struct LevelBytes {
  static constexpr auto kLevels = Source.coding.levels;
  static constexpr bool kHasTable = !kLevels.empty();

  static constexpr int extreme(int sign) {
    int most = 0;
    for (const int8_t level : kLevels) most = sign * level > most ? sign * level : most;
    return most;
  }
  static constexpr int kBits =
      kHasTable ? std::bit_width(static_cast<unsigned>(extreme(1) + extreme(-1))) : Source.coding.code_bits;
  static constexpr int kLargest = kHasTable ? extreme(1) + extreme(-1) : (1 << kBits) - 1;
  static constexpr bool kSigned = Dot<kBits>::kTakesSignedBytes;
  static constexpr int kZero = kSigned ? 0 : kHasTable ? extreme(-1) : Source.coding.zero;
  /// What turns a stored code into its byte, in a format without a table.
  static constexpr uint32_t kFlip = kSigned && !kHasTable ? 0x80808080 : 0;

  static constexpr ByteTable kTable = [] {
    ByteTable table{};
    for (size_t code = 0; code < kLevels.size(); ++code) table.bytes[code] = kLevels[code] + kZero;
    return table;
  }();
};

/// The same block of each of a strip's rows. A "factor" is a scale (0) or an offset (1).
template <const Format& Source>
struct PackedBlock {
  static constexpr Coding kCoding = Source.coding;
  static constexpr int kChunks = Source.block_weights / kChunkColumns;
  static constexpr int kGroups = Source.block_weights / kCoding.group_weights;
  static constexpr int kFactors = kCoding.has_offset ? 2 : 1;
  static constexpr int kSubFactorQuads = kCoding.sub_scale_bits == 0 ? 0 : kFactors * kGroups / 4;
  static constexpr bool kHasGrid = !kCoding.grid.empty();

  // The words hold these in turn, and last the codes of each chunk.
  using SubFactorPlanes = BitPlanes<kCoding.sub_scale_bits, kSubFactorQuads>;
  using Runs = GridRuns<Source>;
  using CodePlanes = BitPlanes<kCoding.code_bits, kChunkQuads>;
  static constexpr int kRunsWord = SubFactorPlanes::kWords;
  static constexpr int kCodeWord = kRunsWord + Runs::kWords;

  std::conditional_t<kCoding.scale_is_exponent, uint8_t, uint16_t> factors[kFactors][kStripRows];
  StripWords words[kCodeWord + kChunks * CodePlanes::kWords];

  /// Fills in one row from its block in the file.
  QUERN_INLINE void fill(int row, const uint8_t* __restrict block) {
    const GroupScales first = Source.scales(block, 0);
    factors[0][row] = first.scale;
    if constexpr (kCoding.has_offset) factors[1][row] = first.offset;
    SubFactorPlanes::put(words, row, quads_of([block](int item) {
                           const GroupScales scales = Source.scales(block, item % kGroups);
                           return item < kGroups ? static_cast<unsigned>(scales.sub_scale - kCoding.least_sub_scale) /
                                                       kCoding.sub_scale_step
                                                 : scales.sub_offset;
                         }));
    if constexpr (kHasGrid) Runs::put(words + kRunsWord, row, block);
    if constexpr (kCoding.code_bits > 0) {
      QUERN_UNROLLED_FOR (int chunk = 0; chunk < kChunks; ++chunk) {
        CodePlanes::put(words + kCodeWord + chunk * CodePlanes::kWords, row, [block, chunk](int quad) {
          return Source.codes(block, chunk * kChunkQuads + quad) ^ LevelBytes<Source>::kFlip;
        });
      }
    }
  }

  /// The LevelBytes of a quad of a chunk.
  QUERN_INLINE U32 levels(int chunk, int quad, int vector) const {
    U32 codes = CodePlanes::get(words + kCodeWord + chunk * CodePlanes::kWords, vector, quad);
    if constexpr (kHasGrid) codes = Runs::get(words + kRunsWord, vector, chunk, quad) | codes << 3;
    if constexpr (LevelBytes<Source>::kHasTable) return look_up(LevelBytes<Source>::kTable, codes);
    return codes;
  }

  QUERN_INLINE F32 factor(int factor, int vector) const {
    const auto* source = factors[factor] + vector * kLanes;
    constexpr float kUnit = kCoding.unit;
    if constexpr (kCoding.scale_is_exponent) {
      // The least two exponents would give subnormal numbers, which are slow and as good as 0.
      const I32 exponents = (widen_signed(load<I8>(source)) & 255) + ((as<int32_t>(kUnit) >> 23) - 127);
      return as<F32>((exponents > 0 ? exponents : I32{}) << 23);
    } else {
      return from_half(load<U16>(source)) * kUnit;
    }
  }

  QUERN_INLINE F32 sub_factor(int factor, int group, int vector) const {
    const int item = factor * kGroups + group;
    const auto steps = as<I32>(SubFactorPlanes::get(words, vector, item / 4) >> item % 4 * 8 & 255);
    return to_float(factor == 0 ? steps * kCoding.sub_scale_step + kCoding.least_sub_scale : steps);
  }

  /// Codes in several planes are read out of order, which the hardware's prefetcher does not follow.
  QUERN_INLINE void touch_in_order(int chunk) const {
    if constexpr (std::popcount(static_cast<unsigned>(kCoding.code_bits)) > 1) {
      const auto* codes = reinterpret_cast<const volatile uint8_t*>(words + kCodeWord + chunk * CodePlanes::kWords);
      if (chunk == 0) {
        QUERN_UNROLLED_FOR (size_t at = 0; at < offsetof(PackedBlock, words[kCodeWord]); at += kCacheLine)
          reinterpret_cast<const volatile uint8_t*>(this)[at];
      }
      QUERN_UNROLLED_FOR (size_t at = 0; at < CodePlanes::kWords * sizeof(StripWords); at += kCacheLine) codes[at];
    }
  }
};

/// Reads a slice of a strip straight from its packed blocks.
template <const Format& Source>
class PackedSlice {
 public:
  using Block = PackedBlock<Source>;
  static constexpr int kBytes = sizeof(Block) * kSliceChunks / Block::kChunks;

  QUERN_INLINE explicit PackedSlice(const uint8_t* bytes) : blocks_(reinterpret_cast<const Block*>(bytes)) {
    static_assert(kTwoLevel ? Block::kChunks == kSliceChunks : Block::kChunks == 1);
    if constexpr (kTwoLevel) {
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) {
        QUERN_UNROLLED_FOR (int item = 0; item < Block::kFactors * Block::kGroups; ++item) {
          const int factor = item / Block::kGroups;
          products_[item][v] = blocks_->factor(factor, v) * blocks_->sub_factor(factor, item % Block::kGroups, v);
        }
      }
    }
  }

  QUERN_INLINE U32 levels(int chunk, int quad, int vector) const {
    return kTwoLevel ? blocks_->levels(chunk, quad, vector) : blocks_[chunk].levels(0, quad, vector);
  }

  QUERN_INLINE void touch_in_order(int chunk) const {
    kTwoLevel ? blocks_->touch_in_order(chunk) : blocks_[chunk].touch_in_order(0);
  }

  /// A group's whole scale (0) or offset (1).
  QUERN_INLINE F32 factor(int factor, int group, int vector) const {
    return kTwoLevel ? products_[factor * Block::kGroups + group][vector] : blocks_[group].factor(factor, vector);
  }

 private:
  static constexpr bool kTwoLevel = Block::kSubFactorQuads > 0;

  const Block* blocks_;
  F32 products_[Block::kFactors * Block::kGroups][kStripVectors];
};

/// A slice of a strip with a byte for each level and floats for factors, to be used for many rows.
struct ExpandedSlice {
  QUERN_INLINE U32 levels(int chunk, int quad, int vector) const { return all_levels[chunk][quad][vector]; }
  QUERN_INLINE F32 factor(int factor, int group, int vector) const { return all_factors[factor][group][vector]; }

  U32 all_levels[kSliceChunks][kChunkQuads][kStripVectors];
  F32 all_factors[2][kSliceColumns / 16][kStripVectors];
};

/// Reads a packed slice, and leaves what it reads in an expanded one. The stores are nearly free beside a product.
template <const Format& Source>
struct ExpandingSlice {
  QUERN_INLINE U32 levels(int chunk, int quad, int vector) const {
    return expanded.all_levels[chunk][quad][vector] = packed.levels(chunk, quad, vector);
  }
  QUERN_INLINE F32 factor(int factor, int group, int vector) const {
    return expanded.all_factors[factor][group][vector] = packed.factor(factor, group, vector);
  }

  const PackedSlice<Source>& packed;
  ExpandedSlice& expanded;
};

}  // namespace quern::cpu::QUERN_TIER
