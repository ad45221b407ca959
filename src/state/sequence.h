#pragma once

#include <algorithm>
#include <vector>

#include "state/store.h"

namespace quern {

inline int common_prefix(std::span<const int32_t> a, std::span<const int32_t> b) {
  return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

/// The tokens of one text that a back end has read, and the pages and slot that hold what it remembers of them.
/// Sequences share the pages of a common beginning, and copy one before they write to it.
class Sequence {
 public:
  /// One that never reads has a slot only if there is recurrent state to keep in it.
  explicit Sequence(Store& store, bool reads = true);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence();

  /// So that growing to this many tokens allocates nothing.
  void reserve(int context);

  std::span<const int32_t> tokens() const { return tokens_; }
  int size() const { return static_cast<int>(tokens_.size()); }
  std::span<const int> pages() const { return pages_; }
  /// Negative where one was released.
  std::span<const int> window_pages() const { return window_pages_; }

  /// Adds tokens, and their rows to `batch`, which must run before the sequence changes again.
  /// The last `outputs` of the rows want logits.
  void extend(std::span<const int32_t> tokens, int outputs, std::vector<Row>& batch);

  /// Whether it still has all that reading on from its first `length` tokens takes.
  bool can_go_on_from(int length) const;

  /// Becomes the first `length` tokens of `source`, which can go on from there, and may be this sequence.
  void assign(const Sequence& source, int length);
  void clear() { assign(*this, 0); }

  /// Notes the present length, before tokens that may have to be taken back. It takes a slot for recurrent state.
  void mark();
  /// Goes back to `length`, or if it cannot, to the mark, which it then drops.
  void settle(int length);

 private:
  static constexpr int kNone = -1;

  int first_window_page(int length) const;
  void release_window_pages(int end);
  void own_last_page(Pool& pool, std::vector<int>& pages);
  void truncate(int length);
  void drop_mark();

  Store& store_;
  int slot_;
  std::vector<int32_t> tokens_;
  std::vector<int> pages_;
  std::vector<int> window_pages_;
  int mark_ = kNone;
  int mark_slot_ = kNone;
};

}  // namespace quern
