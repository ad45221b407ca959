#include "state/sequence.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"

namespace quern {

PagePool::PagePool(int pages) : free_(pages) { std::iota(free_.rbegin(), free_.rend(), 0); }

int PagePool::take() {
  if (free_.empty()) fail("the context is full");
  const int page = free_.back();
  free_.pop_back();
  return page;
}

void Sequence::extend(std::span<const int32_t> tokens, int outputs, std::vector<Row>& batch) {
  const int end = size() + static_cast<int>(tokens.size());
  while (std::ssize(pages_) < ceil_div(end, kPageTokens)) pages_.push_back(pool_.take());
  for (const int32_t token : tokens) {
    batch.push_back({token, size(), pages_.data(), size() >= end - outputs});
    tokens_.push_back(token);
  }
}

void Sequence::rewind(int length) {
  tokens_.resize(std::clamp(length, 0, size()));
  for (; std::ssize(pages_) > ceil_div(size(), kPageTokens); pages_.pop_back()) pool_.give_back(pages_.back());
}

}  // namespace quern
