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

/// For a kernel that streams weights from memory to call every few lines. It starts the hardware's prefetcher on the
/// next page, and leaves the rest to that: asking for every line was 9% slower on Zen 4.
QUERN_INLINE void stream_ahead(const void* weights) {
  prefetch<Cache::kL2>(static_cast<const uint8_t*>(weights) + 4096);
}

QUERN_INLINE float* strip_sums(const MatrixPiece& piece, int strip, int row) {
  return piece.sums + (strip * piece.rows + row) * kStripRows;
}

QUERN_INLINE void clear_sums(const MatrixPiece& piece) {
  for (int i = 0; i < piece.strips * piece.rows * kStripRows; i += kLanes) store(piece.sums + i, F32{});
}

/// Asks for the next slice of weights a little at a time, so that it arrives while the current one is in use.
class GradualPrefetch {
 public:
  GradualPrefetch(const uint8_t* first, int bytes, int steps)
      : next_(first), step_lines_((bytes / kCacheLine + steps - 1) / steps) {}

  QUERN_INLINE void step() {
    for (int line = 0; line < step_lines_; ++line, next_ += kCacheLine) prefetch<Cache::kL2>(next_);
  }

 private:
  const uint8_t* next_;
  int step_lines_;
};

/// The order of work for many rows: a slice of a strip stays in L1 while all rows pass it, and that slice of the rows
/// stays in L2 while all strips pass it. Calls `use(strip, slice, weights, columns, next_weights)`.
template <class Use>
QUERN_INLINE void for_each_slice_of_strips(const MatrixPiece& piece, int slice_bytes, const Use& use) {
  for (int slice = 0; slice * kSliceColumns < piece.columns; ++slice) {
    const int columns = at_most(kSliceColumns, piece.columns - slice * kSliceColumns);
    const uint8_t* first = piece.weights + int64_t{slice} * slice_bytes;
    for (int strip = 0; strip < piece.strips; ++strip) {
      const uint8_t* weights = first + strip * piece.strip_stride;
      use(strip, slice, weights, columns,
          strip + 1 < piece.strips ? weights + piece.strip_stride : first + slice_bytes);
    }
  }
}

}  // namespace quern::cpu::QUERN_TIER
