#pragma once

#include <vector>

#include "ops/backend.h"

namespace quern {

/// Up to this many rows of a sequence are generated or verified tokens, and on the CPU get the same bits as they would
/// one by one. More are a prompt, and may take kernels that round differently.
constexpr int kMaxExactRows = 8;

/// The rows that a step works on.
struct Pass {
  /// All the rows of one sequence.
  struct Run {
    int first_row;
    int rows;

    bool is_prompt() const { return rows > kMaxExactRows; }
  };

  std::vector<Row> rows;
  std::vector<int> batch_rows;  ///< where each row stands in the batch
  std::vector<Run> runs;

  int size() const { return static_cast<int>(rows.size()); }

  /// Reuses the vectors' memory, and has room for a first draft.
  void assign(Batch batch, bool outputs_only) {
    rows.reserve(kMaxExactRows);
    batch_rows.reserve(kMaxExactRows);
    rows.clear();
    batch_rows.clear();
    runs.clear();
    for (int index = 0; index < std::ssize(batch); ++index) {
      if (outputs_only && !batch[index].wants_logits) continue;
      if (rows.empty() || rows.back().slot != batch[index].slot) runs.push_back({size(), 0});
      ++runs.back().rows;
      rows.push_back(batch[index]);
      batch_rows.push_back(index);
    }
  }
};

}  // namespace quern
