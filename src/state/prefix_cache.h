#pragma once

#include <deque>
#include <list>

#include "state/sequence.h"

namespace quern {

/// The sequences that read, and checkpoints of them, from any of which any other can go on. The checkpoint that was
/// used longest ago goes when the store runs out, or when they hold more than a budget that no sequence needs.
class PrefixCache {
 public:
  PrefixCache(Store& store, int sequence_count, int64_t budget_bytes);
  PrefixCache(const PrefixCache&) = delete;
  PrefixCache& operator=(const PrefixCache&) = delete;

  /// Keeps the first `length` tokens of a sequence, if it can go on from there.
  void keep(const Sequence& sequence, int length);

  /// Makes `sequence` the longest beginning of `tokens` that anything here can go on from. Returns the longest that
  /// anything has in common with them, which is more where layers have forgotten it.
  int resume(Sequence& sequence, std::span<const int32_t> tokens);

  /// Empties the sequences too.
  void clear();

  /// Of the checkpoints, beyond what the sequences hold.
  int64_t bytes() const { return store_.used_bytes() - bytes_in_use() + token_bytes(); }

  std::deque<Sequence> sequences;

 private:
  using Checkpoints = std::list<Sequence>;

  int64_t bytes_in_use() const;
  int64_t token_bytes() const;
  void keep_to_budget();
  bool shrink_oldest();

  Store& store_;
  int64_t budget_bytes_;
  Checkpoints checkpoints_;  ///< the one that was used longest ago first
};

}  // namespace quern
