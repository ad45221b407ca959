#pragma once

#include "backend/cpu/kernels/vectors.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kStripVectors = 2;
constexpr int kStripRows = kStripVectors * kLanes;

/// Heads a loop over the accumulators of a tile of `Rows` input rows, unrolled so that they can be registers.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare.
#define QUERN_EACH_OF_TILE(row, vector)               \
  QUERN_UNROLLED_FOR (int row = 0; row < Rows; ++row) \
    QUERN_UNROLLED_FOR (int vector = 0; vector < kStripVectors; ++vector)
// NOLINTEND(bugprone-macro-parentheses)

/// Up to this many rows, the hardware's prefetcher keeps up if it is only started on each page: asking for every line
/// is a quarter slower on Zen 4. With more rows, asking for every line is up to 1.6 times as fast.
constexpr int kStreamedRows = 2;

/// The CPUs that stop at AVX2 need every line asked for even then, which is up to 1.8 times as fast on Zen 3.
constexpr bool kStreamsByLines = kLanes == 8;

/// For `Bytes` bytes of weights that are about to be read.
template <int Bytes>
QUERN_INLINE void stream_ahead(const void* weights) {
  const auto* bytes = static_cast<const uint8_t*>(weights);
  if constexpr (kStreamsByLines) {
    QUERN_UNROLLED_FOR (int at = 0; at < Bytes; at += kCacheLine) prefetch(bytes + 2048 + at);
  } else {
    prefetch<Cache::kL2>(bytes + 4096);
  }
}

QUERN_INLINE float* strip_sums(const MatrixPiece& piece, int strip, int row) {
  return piece.sums + (strip * piece.rows + row) * kStripRows;
}

QUERN_INLINE void clear_sums(const MatrixPiece& piece) {
  for (int i = 0; i < piece.strips * piece.rows * kStripRows; i += kLanes) store(piece.sums + i, F32{});
}

/// Asks for a later slice of weights a little at a time, so that it arrives while the current one is in use.
class GradualPrefetch {
 public:
  /// Each of `rows` rows takes `steps` steps, together with the others of its tile.
  GradualPrefetch(const uint8_t* first, int bytes, int steps, int rows)
      : next_(first), row_step_((bytes << kFractionBits) / (steps * rows)) {}

  template <int TileRows, int Lines = 1>
  QUERN_INLINE void step() {
    QUERN_UNROLLED_FOR (int line = 0; line < Lines; ++line) {
      prefetch<Cache::kL2>(next_);
      next_ += (TileRows * row_step_ / Lines >> kFractionBits) + 1;
    }
  }

 private:
  static constexpr int kFractionBits = 8;

  const uint8_t* next_;
  int64_t row_step_;
};

/// Calls `use(strip, slice, weights, columns, later_weights)` in the order of work. A few rows take the weights as they
/// lie. For more, a slice of a strip stays in L1 while all rows pass it, and that slice of the rows stays in L2 while
/// all strips pass it.
template <class Use>
QUERN_INLINE void for_each_slice_of_strips(const MatrixPiece& piece, int slice_bytes, const Use& use) {
  constexpr int kMaxInOrderRows = 32;
  constexpr int kLeastDistance = 8192;  // Half of that is too late for memory.
  const int distance = slice_bytes > kLeastDistance ? slice_bytes : kLeastDistance;
  const int slices = (piece.columns + kSliceColumns - 1) / kSliceColumns;
  const bool in_order = piece.rows <= kMaxInOrderRows;
  for (int outer = 0; outer < (in_order ? piece.strips : slices); ++outer) {
    for (int inner = 0; inner < (in_order ? slices : piece.strips); ++inner) {
      const int strip = in_order ? outer : inner;
      const int slice = in_order ? inner : outer;
      const uint8_t* first = piece.weights + int64_t{slice} * slice_bytes;
      const uint8_t* weights = first + strip * piece.strip_stride;
      const uint8_t* next = strip + 1 < piece.strips ? weights + piece.strip_stride : first + slice_bytes;
      use(strip, slice, weights, at_most(kSliceColumns, piece.columns - slice * kSliceColumns),
          in_order ? weights + distance : next);
    }
  }
}

}  // namespace quern::cpu::QUERN_TIER
