#pragma once

#include <vector>

#include "ops/backend.h"

namespace quern::cpu {

/// Attention takes at most this many rows of a sequence together, so that their queries stay in L2.
constexpr int kMaxRunRows = 24;

/// A batch of at most this many rows has too few runs to occupy the threads, so its keys are shared out too.
constexpr int kMaxSplitRows = 8;

/// Neighbouring rows of one sequence, and the spans of keys that one task takes them through.
struct AttentionTask {
  int first_row;
  int rows;
  int first_span;
  int end_span;
};

/// The rows that a step works on, and how their attention divides into tasks for each cached head.
struct Pass {
  std::vector<Row> rows;
  std::vector<int> batch_rows;  ///< where each row stands in the batch
  std::vector<AttentionTask> attention_tasks;
  bool splits_keys = false;  ///< whether each task has one span, and its results still need merging

  /// Reuses the vectors' memory.
  void assign(Batch batch, bool outputs_only);

  int size() const { return static_cast<int>(rows.size()); }
};

}  // namespace quern::cpu
