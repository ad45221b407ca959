#pragma once

#include <algorithm>
#include <functional>

#include "text/tokenizer/token_table.h"

namespace quern {

/// What two neighbouring symbols become, if anything.
struct Merge {
  Token token = kNoToken;
  uint32_t rank = 0;
};

/// Joins a word's symbols two at a time, lowest rank first and then leftmost, in O(n log n). It keeps its memory from
/// word to word.
class Merger {
 public:
  /// Appends a symbol of `length` bytes to the word.
  void add(Token token, size_t length) {
    const auto index = static_cast<int32_t>(symbols_.size());
    const uint32_t start = index == 0 ? 0 : symbols_.back().end;
    symbols_.push_back({token, start, start + static_cast<uint32_t>(length), index - 1, index + 1});
  }

  /// Merges the symbols of `word` as `find_merge(left token, right token, their joined text)` allows, calls
  /// `emit(token, text)` for those that are left, and starts a new word.
  template <class FindMerge, class Emit>
  void finish(std::string_view word, const FindMerge& find_merge, const Emit& emit) {
    const auto count = static_cast<int32_t>(symbols_.size());
    const auto offer = [&](int32_t index) {
      Symbol& left = symbols_[index];
      left.with_next = {};
      if (left.next == count) return;
      const Symbol& right = symbols_[left.next];
      left.with_next = find_merge(left.token, right.token, word.substr(left.start, right.end - left.start));
      if (left.with_next.token == kNoToken) return;
      queue_.push_back(queue_entry(left.with_next.rank, index));
      std::push_heap(queue_.begin(), queue_.end(), std::greater());
    };

    for (int32_t index = 0; index < count; ++index) offer(index);
    while (!queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end(), std::greater());
      const uint64_t entry = queue_.back();
      queue_.pop_back();
      const auto index = static_cast<int32_t>(entry);
      const Symbol& left = symbols_[index];
      const bool outdated = left.with_next.token == kNoToken || queue_entry(left.with_next.rank, index) != entry;
      if (outdated) continue;
      absorb_next(index);
      offer(index);
      if (left.previous >= 0) offer(left.previous);
    }

    for (int32_t index = 0; index < count; index = symbols_[index].next) {
      const Symbol& symbol = symbols_[index];
      emit(symbol.token, word.substr(symbol.start, symbol.end - symbol.start));
    }
    symbols_.clear();
  }

 private:
  struct Symbol {
    Token token;
    uint32_t start, end;
    int32_t previous, next;
    Merge with_next;
  };

  static uint64_t queue_entry(uint32_t rank, int32_t index) { return uint64_t{rank} << 32 | index; }

  void absorb_next(int32_t index) {
    Symbol& left = symbols_[index];
    Symbol& right = symbols_[left.next];
    left.token = left.with_next.token;
    left.end = right.end;
    left.next = right.next;
    right.with_next = {};
    if (right.next < std::ssize(symbols_)) symbols_[right.next].previous = index;
  }

  std::vector<Symbol> symbols_;
  std::vector<uint64_t> queue_;
};

}  // namespace quern
