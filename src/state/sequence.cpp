#include "state/sequence.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace quern {
namespace {

int pages_for(int64_t tokens) { return static_cast<int>(ceil_div(tokens, kPageTokens)); }

}  // namespace

int Retention::pages_of_window() const { return window == 0 ? 0 : pages_for(window) + 1; }

Capacity Retention::capacity(int sequences, int context, int rows) const {
  const int window_pages = window == 0 ? 0 : pages_for(rows) + (1 + checkpoints) * pages_of_window();
  return {
      .rows = rows,
      .pages = sequences * pages_for(context),
      .window_pages = sequences * std::min(window_pages, pages_for(context)),
      .slots = sequences * (is_recurrent ? 1 + checkpoints : 1),
  };
}

void Sequence::reserve(int context) {
  tokens_.reserve(context);
  pages_.reserve(pages_for(context));
  window_pages_.reserve(pages_for(context));
}

Sequence::~Sequence() {
  rewind(0);
  store_.slots.give_back(slot_);
}

void Sequence::extend(std::span<const int32_t> tokens, int outputs, std::vector<Row>& batch) {
  const int end = size() + static_cast<int>(tokens.size());
  release_window_pages();
  while (std::ssize(pages_) < pages_for(end)) pages_.push_back(store_.pages.take());
  while (store_.retention.window > 0 && window_pages_.size() < pages_.size())
    window_pages_.push_back(store_.window_pages.take());
  for (const int32_t token : tokens) {
    batch.push_back({token, size(), pages_.data(), size() >= end - outputs, window_pages_.data(), slot_});
    tokens_.push_back(token);
  }
}

void Sequence::checkpoint() {
  const bool is_kept = size() == 0 || (!checkpoints_.empty() && checkpoints_.back().length == size());
  if (is_kept || store_.retention.checkpoints == 0) return;
  if (std::ssize(checkpoints_) == store_.retention.checkpoints) drop(checkpoints_.begin());
  checkpoints_.push_back({size(), store_.retention.is_recurrent ? store_.slots.take() : kNone});
  if (store_.retention.is_recurrent) store_.backend.copy_slot(slot_, checkpoints_.back().slot);
}

void Sequence::rewind(int length) {
  length = std::clamp(length, 0, size());
  while (!checkpoints_.empty() && checkpoints_.back().length > length) drop(checkpoints_.end() - 1);
  if (!can_go_on_from(length)) {
    length = checkpoints_.empty() ? 0 : checkpoints_.back().length;
    if (length > 0 && store_.retention.is_recurrent) store_.backend.copy_slot(checkpoints_.back().slot, slot_);
  }
  tokens_.resize(length);
  for (; std::ssize(pages_) > pages_for(length); pages_.pop_back()) store_.pages.give_back(pages_.back());
  for (; window_pages_.size() > pages_.size(); window_pages_.pop_back()) {
    if (window_pages_.back() != kNone) store_.window_pages.give_back(window_pages_.back());
  }
}

bool Sequence::needs(int length, int page) const {
  return page >= std::max(0, length + 1 - store_.retention.window) / kPageTokens && page < pages_for(length);
}

bool Sequence::can_go_on_from(int length) const {
  for (int page = 0; page < std::ssize(window_pages_); ++page) {
    if (window_pages_[page] == kNone && needs(length, page)) return false;
  }
  return length == size() || !store_.retention.is_recurrent;
}

void Sequence::release_window_pages() {
  for (int page = 0; page < std::ssize(window_pages_); ++page) {
    const auto holds_it = [&](const Checkpoint& checkpoint) { return needs(checkpoint.length, page); };
    if (window_pages_[page] == kNone || needs(size(), page) || std::ranges::any_of(checkpoints_, holds_it)) continue;
    store_.window_pages.give_back(std::exchange(window_pages_[page], kNone));
  }
}

void Sequence::drop(std::vector<Checkpoint>::iterator checkpoint) {
  if (checkpoint->slot != kNone) store_.slots.give_back(checkpoint->slot);
  checkpoints_.erase(checkpoint);
}

}  // namespace quern
