#pragma once

#include <cstdint>
#include <span>

namespace quern {

/// The cache is a pool of pages. A page holds this many consecutive positions of one sequence, for every layer.
constexpr int kPageTokens = 64;

struct Row {
  int32_t token;
  int position;
  const int* pages;  ///< its sequence's: position p lies in page pages[p / kPageTokens]
  bool wants_logits;
};

/// Rows of any number of sequences. One sequence's rows stand together, in order, and share their `pages` pointer.
using Batch = std::span<const Row>;

/// What a back end sets aside room for.
struct Capacity {
  int rows;
  int pages;
};

/// Runs one Program, and holds its weights and cache.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The logits of the rows that want them, in order. They are the caller's to change, until the next run.
  virtual std::span<float> run(Batch batch) = 0;
};

}  // namespace quern
