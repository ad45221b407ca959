#pragma once

#include <vector>

#include "ops/backend.h"

namespace quern {

/// Which of a back end's cache pages are free.
class PagePool {
 public:
  explicit PagePool(int pages);

  /// Fails if none is free. A page that was given back goes out again before an untouched one.
  int take();
  void give_back(int page) { free_.push_back(page); }

 private:
  std::vector<int> free_;
};

/// The tokens of one text whose keys and values are in the cache, and the pages that hold them.
class Sequence {
 public:
  explicit Sequence(PagePool& pool) : pool_(pool) {}
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence() { rewind(0); }

  std::span<const int32_t> tokens() const { return tokens_; }
  int size() const { return static_cast<int>(tokens_.size()); }

  /// Adds tokens, and their rows to `batch`, which must run before the sequence changes again.
  /// The last `outputs` of the rows want logits.
  void extend(std::span<const int32_t> tokens, int outputs, std::vector<Row>& batch);

  /// Keeps the longest prefix of at most `length` tokens from which the sequence can go on.
  void rewind(int length);

 private:
  PagePool& pool_;
  std::vector<int32_t> tokens_;
  std::vector<int> pages_;
};

}  // namespace quern
