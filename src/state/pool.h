#pragma once

#include <numeric>
#include <vector>

#include "base/error.h"

namespace quern {

/// Which of a back end's pages or slots are free.
class Pool {
 public:
  explicit Pool(int size) : free_(size) { std::iota(free_.rbegin(), free_.rend(), 0); }

  /// Fails if none is free. One that was given back goes out again before an untouched one.
  int take() {
    if (free_.empty()) fail("the context is full");
    const int index = free_.back();
    free_.pop_back();
    return index;
  }

  void give_back(int index) { free_.push_back(index); }

 private:
  std::vector<int> free_;
};

}  // namespace quern
