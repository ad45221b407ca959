#pragma once

// What the host and the kernels must agree on, in the C that they share.

#ifndef KERNEL
namespace quern::gpu {
#endif

enum {
  kStripRows = 16,    ///< of a matrix, whose weights lie interleaved so that neighbouring items read neighbouring bytes
  kChunk = 32,        ///< weights or inputs that are decoded or scaled together
  kChunkPieces = 3,   ///< of 16 bytes, in a chunk of quantized inputs: two of codes, and one of their scale and sums
  kTileRunRows = 64,  ///< the most in one of the runs that attend_tiles takes
};

typedef struct {
  int token;
  int position;
  int slot;
  int batch_row;  ///< where it stood before KeepOutputRows
  int pages[2];   ///< where its sequence's lists of pages and of window pages start
} PassRow;

/// Neighbouring rows of one sequence.
typedef struct {
  int first_row;
  int rows;
} Run;

/// One row's choice of one expert.
typedef struct {
  int expert;  ///< -1 in the padding of a tile
  int row;
  int choice;  ///< row * used + rank
} Route;

#ifndef KERNEL
}  // namespace quern::gpu
#endif
