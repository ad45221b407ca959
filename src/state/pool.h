#pragma once

#include <numeric>
#include <vector>

#include "base/error.h"

namespace quern {

/// How many sequences hold each of a back end's pages or slots.
class Pool {
 public:
  Pool(int size, int64_t bytes_each) : item_bytes(bytes_each), holders_(size), free_(size) {
    std::iota(free_.rbegin(), free_.rend(), 0);
  }

  int size() const { return static_cast<int>(holders_.size()); }
  bool is_used_up() const { return free_.empty(); }
  bool is_shared(int index) const { return holders_[index] > 1; }
  int64_t used_bytes() const { return (size() - std::ssize(free_)) * item_bytes; }

  /// Fails if none is free. One that was given back goes out again before an untouched one.
  int take() {
    if (free_.empty()) fail("the context is full");
    const int index = free_.back();
    free_.pop_back();
    return share(index);
  }

  int share(int index) {
    ++holders_[index];
    return index;
  }

  void give_back(int index) {
    if (--holders_[index] == 0) free_.push_back(index);
  }

  const int64_t item_bytes;

 private:
  std::vector<int> holders_;
  std::vector<int> free_;
};

}  // namespace quern
