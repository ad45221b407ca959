#pragma once

// How a strip of a block format lies in memory: the same bits as in the file, in the order that vectors want.

#include <bit>

#include "backend/cpu/kernels/bit_planes.h"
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
  static constexpr const uint32_t* kGrid = kCoding.grid.data();
  static constexpr int kPointQuads = kCoding.grid.empty() ? 0 : Source.block_weights / kCoding.run_weights / 4;
  static constexpr int kPointHighBits = kCoding.grid.empty() ? 0 : std::bit_width(kCoding.grid.size() - 1) - 8;

  // The words hold these in turn, and last the codes of each chunk.
  using SubFactorPlanes = BitPlanes<kCoding.sub_scale_bits, kSubFactorQuads>;
  using PointHighPlanes = BitPlanes<kPointHighBits, kPointQuads>;
  using PointLowPlanes = BitPlanes<8, kPointQuads>;
  using CodePlanes = BitPlanes<kCoding.code_bits, kChunkQuads>;
  static constexpr int kPointHighWord = SubFactorPlanes::kWords;
  static constexpr int kPointLowWord = kPointHighWord + PointHighPlanes::kWords;
  static constexpr int kCodeWord = kPointLowWord + PointLowPlanes::kWords;

  std::conditional_t<kCoding.scale_is_exponent, uint8_t, uint16_t> factors[kFactors][kStripRows];
  StripWords words[kCodeWord + kChunks * CodePlanes::kWords];

  /// Fills one vector of rows from their blocks in the file.
  [[gnu::flatten]] void fill(int vector, const uint8_t* const (&blocks)[kLanes]) {
    fill_factors(vector, blocks);
    if constexpr (kPointQuads > 0) fill_points(vector, blocks);
    if constexpr (kCoding.code_bits > 0) fill_codes(vector, blocks);
  }

  /// The LevelBytes of a quad of a chunk.
  QUERN_INLINE U32 levels(int chunk, int quad, int vector) const {
    U32 codes = CodePlanes::get(words + kCodeWord + chunk * CodePlanes::kWords, vector, quad);
    if constexpr (kPointQuads > 0) {
      const int run = 4 * quad / kCoding.run_weights;
      const int points = chunk * (kPointQuads / kChunks) + run / 4;
      const U32 low = PointLowPlanes::get(words + kPointLowWord, vector, points) >> run % 4 * 8 & 255;
      const U32 high = PointHighPlanes::get(words + kPointHighWord, vector, points) >> run % 4 * 8 & 255;
      codes = (gather(kGrid, low | high << 8) >> 4 * quad % kCoding.run_weights & 0x0f0f0f0f) | codes << 3;
    }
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

 private:
  void fill_factors(int vector, const uint8_t* const (&blocks)[kLanes]) {
    alignas(U32) uint8_t sub_factors[kSubFactorQuads + 1][kLanes][4];
    for (int lane = 0; lane < kLanes; ++lane) {
      QUERN_UNROLLED_FOR (int group = 0; group < kGroups; ++group) {
        const GroupScales scales = Source.scales(blocks[lane], group);
        QUERN_UNROLLED_FOR (int factor = 0; factor < kFactors; ++factor) {
          const int item = factor * kGroups + group;
          factors[factor][vector * kLanes + lane] = factor == 0 ? scales.scale : scales.offset;
          sub_factors[item / 4][lane][item % 4] =
              factor == 0 ? (scales.sub_scale - kCoding.least_sub_scale) / kCoding.sub_scale_step : scales.sub_offset;
        }
      }
    }
    for (int quad = 0; quad < kSubFactorQuads; ++quad)
      SubFactorPlanes::put(words, vector, quad, load<U32>(sub_factors[quad]));
  }

  void fill_points(int vector, const uint8_t* const (&blocks)[kLanes]) {
    for (int quad = 0; quad < kPointQuads; ++quad) {
      alignas(U32) uint8_t low[kLanes][4];
      alignas(U32) uint8_t high[kLanes][4];
      for (int lane = 0; lane < kLanes; ++lane) {
        QUERN_UNROLLED_FOR (int i = 0; i < 4; ++i) {
          const int point = Source.point(blocks[lane], 4 * quad + i);
          low[lane][i] = point;
          high[lane][i] = point >> 8;
        }
      }
      PointLowPlanes::put(words + kPointLowWord, vector, quad, load<U32>(low));
      PointHighPlanes::put(words + kPointHighWord, vector, quad, load<U32>(high));
    }
  }

  void fill_codes(int vector, const uint8_t* const (&blocks)[kLanes]) {
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      alignas(U32) uint32_t quads[kChunkQuads][kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad)
          quads[quad][lane] = Source.codes(blocks[lane], chunk * kChunkQuads + quad);
      }
      QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad) {
        CodePlanes::put(words + kCodeWord + chunk * CodePlanes::kWords, vector, quad,
                        load<U32>(quads[quad]) ^ LevelBytes<Source>::kFlip);
      }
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
class ExpandedSlice {
 public:
  template <const Format& Source>
  QUERN_INLINE ExpandedSlice(const PackedSlice<Source>& packed, int chunks) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad) {
        QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) levels_[chunk][quad][v] = packed.levels(chunk, quad, v);
      }
    }
    for (int factor = 0; factor < PackedBlock<Source>::kFactors; ++factor) {
      for (int group = 0; group < chunks * kChunkColumns / Source.coding.group_weights; ++group) {
        QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v)
          factors_[factor][group][v] = packed.factor(factor, group, v);
      }
    }
  }

  QUERN_INLINE U32 levels(int chunk, int quad, int vector) const { return levels_[chunk][quad][vector]; }
  QUERN_INLINE F32 factor(int factor, int group, int vector) const { return factors_[factor][group][vector]; }

 private:
  U32 levels_[kSliceChunks][kChunkQuads][kStripVectors];
  F32 factors_[2][kSliceColumns / 16][kStripVectors];
};

}  // namespace quern::cpu::QUERN_TIER
