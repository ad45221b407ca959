#pragma once

#include <cstdint>
#include <span>

#include "quant/formats.h"

namespace quern {

/// The cache has two pools of pages: one for the layers that see the whole context, and one for those with a window.
/// A page holds this many consecutive positions of one sequence, for every layer of its kind.
constexpr int kPageTokens = 64;

struct Row {
  int32_t token;
  int position;
  const int* pages;  ///< its sequence's: position p lies in page pages[p / kPageTokens]
  bool wants_logits;
  const int* window_pages = nullptr;  ///< likewise, but only those within the row's window are valid
  int slot = 0;  ///< names the sequence, and holds the state of its recurrent ops, which position 0 clears
};

/// Rows of any number of sequences. One sequence's rows stand together, in order.
using Batch = std::span<const Row>;

/// What keys and values may be stored as. Q8_0's blocks lie within a head.
inline constexpr std::array kCacheFormats{&kF16, &kBF16, &kQ8_0};

struct CacheFormats {
  const Format* keys = &kF16;
  const Format* values = &kF16;
};

/// What a back end sets aside room for.
struct Capacity {
  int rows = 0;
  int pages = 0;  ///< also the most that a batch's sequences reach together, counting a shared page for each
  int window_pages = 0;
  int slots = 1;
  CacheFormats formats;
  /// The bytes that it may take in all. Weights that do not fit beside the cache are read from their file instead.
  int64_t memory = INT64_MAX;
  int output_rows = rows;  ///< the most in a batch that want logits
};

/// What an op must read and compute, however it is run. A multiplication and an addition are two operations.
struct Work {
  int64_t bytes = 0;
  int64_t operations = 0;

  void operator+=(const Work& more) {
    bytes += more.bytes;
    operations += more.operations;
  }
};

/// Summed over some runs of an op.
struct OpCost {
  int64_t calls = 0;
  double seconds = 0;
  Work work;
  int64_t pieces = 0;  ///< that its work was cut into for the threads

  void operator+=(const OpCost& more) {
    calls += more.calls;
    seconds += more.seconds;
    work += more.work;
    pieces += more.pieces;
  }
};

/// Runs one Program, and holds its weights and cache.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The logits of the rows that want them, in order. They are the caller's to change, until the next run.
  virtual std::span<float> run(Batch batch) = 0;

  virtual void copy_slot(int from, int to) = 0;
  /// Within the pool of the layers that have a window, or of those that have none.
  virtual void copy_page(bool windowed, int from, int to) = 0;

  /// Of the weights that do not fit in Capacity::memory.
  virtual int64_t bytes_left_in_file() const { return 0; }

  /// None, or one for each op of the program, which every run adds to.
  std::span<OpCost> costs;
};

}  // namespace quern
