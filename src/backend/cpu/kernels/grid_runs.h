#pragma once

#include <bit>

#include "backend/cpu/kernels/bit_planes.h"

namespace quern::cpu::QUERN_TIER {

/// The grid points of a block's runs, for each row of a strip.
template <const Format& Source>
struct GridRuns {
  static constexpr auto kGrid = Source.coding.grid;
  static constexpr int kPoints = kGrid.size();
  static constexpr int kRunWeights = Source.coding.run_weights;
  static constexpr int kQuads = kPoints == 0 ? 0 : Source.block_weights / kRunWeights / 4;

  // Each word has the indices of four runs, in the order 0, 2, 1, 3, so that a mask leaves two neighbours.
  using HighPlanes = BitPlanes<kPoints == 0 ? 0 : std::bit_width(kGrid.size() - 1) - 8, kQuads>;
  using LowPlanes = BitPlanes<8, kQuads>;

  // A small grid is looked up as 16-bit words, in which a point's upper two bytes are folded into its unused bits.
  static constexpr bool kFolds = kPoints <= kLargestWordTable;
  static constexpr int kFoldShift = kRunWeights == 4 ? 12 : 14;
  static constexpr uint32_t kCodeMask = kRunWeights == 4 || !kFolds ? 0x0f0f0f0f : 0x03030303;
  struct alignas(kCacheLine) Folded {
    uint16_t points[kPoints + 1];
  };
  static constexpr Folded kFolded = [] {
    Folded folded{};
    for (int i = 0; i < kPoints; ++i) folded.points[i] = kGrid[i] | (kGrid[i] & 0xffff0000) >> kFoldShift;
    return folded;
  }();

  static constexpr int kWords = HighPlanes::kWords + LowPlanes::kWords;

  QUERN_INLINE static void put(StripWords* words, int row, const uint8_t* block) {
    const auto point = [block](int place) { return Source.point(block, (place & ~3) | place % 2 * 2 | place % 4 / 2); };
    HighPlanes::put(words, row, quads_of([point](int place) { return point(place) >> 8; }));
    LowPlanes::put(words + HighPlanes::kWords, row, quads_of([point](int place) { return point(place) & 255; }));
  }

  /// The codes of a quad of a chunk.
  QUERN_INLINE static U32 get(const StripWords* words, int vector, int chunk, int quad) {
    const int run = 4 * quad / kRunWeights;
    const int word = chunk * (kQuads * 32 / Source.block_weights) + run / 4;
    const int shift = run % 4 / 2 * 8;
    const U32 indices = (LowPlanes::get(words + HighPlanes::kWords, vector, word) >> shift & 0x00ff00ff) |
                        (HighPlanes::get(words, vector, word) << (8 - shift) & 0xff00ff00);
    U32 point;
    if constexpr (kFolds) {
      const U32 pair = look_up_words<kPoints>(kFolded.points, indices);
      point = run % 2 == 0 ? (pair & 0xffff) | (pair << kFoldShift & 0xffff0000)
                           : pair >> 16 | (pair >> (16 - kFoldShift) & 0xffff0000);
    } else {
      constexpr const uint32_t* kTable = kGrid.data();
      point = gather(kTable, run % 2 == 0 ? indices & 0xffff : indices >> 16);
    }
    return point >> 4 * quad % kRunWeights & kCodeMask;
  }
};

}  // namespace quern::cpu::QUERN_TIER
