#pragma once

// How a strip of a block format lies in memory: the same bits as in the file, in the order that vectors want.

#include "backend/cpu/kernels/bit_planes.h"
#include "backend/cpu/kernels/quantized_input.h"

namespace quern::cpu::QUERN_TIER {

/// The same block of each of a strip's rows. A "factor" is a scale (0) or an offset (1).
template <const Format& Source>
struct PackedBlock {
  static constexpr Coding kCoding = Source.coding;
  static constexpr int kChunks = Source.block_weights / kChunkColumns;
  static constexpr int kGroups = Source.block_weights / kCoding.group_weights;
  static constexpr int kFactors = kCoding.has_offset ? 2 : 1;
  static constexpr int kSubFactorQuads = kCoding.sub_scale_bits == 0 ? 0 : kFactors * kGroups / 4;
  static constexpr int kCodeBias = Dot<kCoding.code_bits>::kCodeBias;
  using SubFactorPlanes = BitPlanes<kCoding.sub_scale_bits, kSubFactorQuads>;
  using CodePlanes = BitPlanes<kCoding.code_bits, kChunkQuads>;

  uint16_t factors[kFactors][kStripRows];
  StripWords words[SubFactorPlanes::kWords + kChunks * CodePlanes::kWords];

  QUERN_INLINE static constexpr int first_word(int chunk) {
    return SubFactorPlanes::kWords + chunk * CodePlanes::kWords;
  }

  /// Fills one vector of rows from their blocks in the file.
  [[gnu::flatten]] void fill(int vector, const uint8_t* const (&blocks)[kLanes]) {
    alignas(U32) uint8_t sub_factors[kSubFactorQuads + 1][kLanes][4];
    alignas(U32) uint32_t quads[kChunks * kChunkQuads][kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      QUERN_UNROLLED_FOR (int group = 0; group < kGroups; ++group) {
        const GroupScales scales = Source.scales(blocks[lane], group);
        QUERN_UNROLLED_FOR (int factor = 0; factor < kFactors; ++factor) {
          const int item = factor * kGroups + group;
          factors[factor][vector * kLanes + lane] = factor == 0 ? scales.scale : scales.offset;
          sub_factors[item / 4][lane][item % 4] =
              factor == 0 ? scales.sub_scale + kCoding.sub_scale_zero : scales.sub_offset;
        }
      }
      QUERN_UNROLLED_FOR (int quad = 0; quad < kChunks * kChunkQuads; ++quad)
        quads[quad][lane] = Source.codes(blocks[lane], quad);
    }
    for (int quad = 0; quad < kSubFactorQuads; ++quad)
      SubFactorPlanes::put(words, vector, quad, load<U32>(sub_factors[quad]));
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad) {
        CodePlanes::put(words + first_word(chunk), vector, quad,
                        load<U32>(quads[chunk * kChunkQuads + quad]) ^ 0x01010101U * kCodeBias);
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
          const auto sub_factor =
              as<I32>(Block::SubFactorPlanes::get(blocks_->words, v, item / 4) >> item % 4 * 8 & 255);
          products_[item][v] =
              block_factor(factor, 0, v) * to_float(sub_factor - (factor == 0 ? Block::kCoding.sub_scale_zero : 0));
        }
      }
    }
  }

  QUERN_INLINE U32 codes(int chunk, int quad, int vector) const {
    return Block::CodePlanes::get(kTwoLevel ? blocks_->words + Block::first_word(chunk) : blocks_[chunk].words, vector,
                                  quad);
  }

  /// A group's whole scale (0) or offset (1).
  QUERN_INLINE F32 factor(int factor, int group, int vector) const {
    return kTwoLevel ? products_[factor * Block::kGroups + group][vector] : block_factor(factor, group, vector);
  }

 private:
  static constexpr bool kTwoLevel = Block::kSubFactorQuads > 0;

  QUERN_INLINE F32 block_factor(int factor, int block, int vector) const {
    return from_half(load<U16>(blocks_[block].factors[factor] + vector * kLanes));
  }

  const Block* blocks_;
  F32 products_[Block::kFactors * Block::kGroups][kStripVectors];
};

/// A slice of a strip with a byte for each code and floats for factors, to be used for many rows.
class ExpandedSlice {
 public:
  template <const Format& Source>
  QUERN_INLINE ExpandedSlice(const PackedSlice<Source>& packed, int chunks) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad) {
        QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) codes_[chunk][quad][v] = packed.codes(chunk, quad, v);
      }
    }
    for (int factor = 0; factor < PackedBlock<Source>::kFactors; ++factor) {
      for (int group = 0; group < chunks * kChunkColumns / Source.coding.group_weights; ++group) {
        QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v)
          factors_[factor][group][v] = packed.factor(factor, group, v);
      }
    }
  }

  QUERN_INLINE U32 codes(int chunk, int quad, int vector) const { return codes_[chunk][quad][vector]; }
  QUERN_INLINE F32 factor(int factor, int group, int vector) const { return factors_[factor][group][vector]; }

 private:
  U32 codes_[kSliceChunks][kChunkQuads][kStripVectors];
  F32 factors_[2][kSliceColumns / 16][kStripVectors];
};

}  // namespace quern::cpu::QUERN_TIER
