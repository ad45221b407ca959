#include "state/sequence.h"

#include <utility>

namespace quern {

Sequence::Sequence(Store& store, bool reads)
    : store_(store), slot_(reads || store.retention.is_recurrent() ? store.take(store.slots) : kNone) {}

Sequence::~Sequence() {
  clear();
  if (slot_ != kNone) store_.slots.give_back(slot_);
}

void Sequence::reserve(int context) {
  tokens_.reserve(context);
  pages_.reserve(pages_for(context));
  window_pages_.reserve(pages_for(context));
}

void Sequence::extend(std::span<const int32_t> tokens, int outputs, std::vector<Row>& batch) {
  const int end = size() + static_cast<int>(tokens.size());
  const bool has_window = store_.retention.window > 0;
  release_window_pages(first_window_page(mark_ == kNone ? size() : mark_));
  if (size() % kPageTokens != 0) {
    own_last_page(store_.pages, pages_);
    if (has_window) own_last_page(store_.window_pages, window_pages_);
  }
  while (std::ssize(pages_) < pages_for(end)) pages_.push_back(store_.take(store_.pages));
  while (has_window && window_pages_.size() < pages_.size()) window_pages_.push_back(store_.take(store_.window_pages));
  for (const int32_t token : tokens) {
    batch.push_back({token, size(), pages_.data(), size() >= end - outputs, window_pages_.data(), slot_});
    tokens_.push_back(token);
  }
}

bool Sequence::can_go_on_from(int length) const {
  if (length == 0 || length == size()) return true;
  if (length > size() || store_.retention.is_recurrent()) return false;
  // Pages are released from the front.
  return store_.retention.window == 0 || window_pages_[first_window_page(length)] != kNone;
}

void Sequence::assign(const Sequence& source, int length) {
  drop_mark();
  truncate(&source == this ? length : 0);
  if (&source == this || length == 0) return;
  tokens_.assign(source.tokens_.begin(), source.tokens_.begin() + length);
  for (int page = 0; page < pages_for(length); ++page) {
    pages_.push_back(store_.pages.share(source.pages_[page]));
    if (store_.retention.window == 0) continue;
    window_pages_.push_back(page < first_window_page(length) ? kNone
                                                             : store_.window_pages.share(source.window_pages_[page]));
  }
  if (store_.retention.is_recurrent()) store_.backend.copy_slot(source.slot_, slot_);
}

void Sequence::mark() {
  drop_mark();
  mark_ = size();
  if (!store_.retention.is_recurrent()) return;
  mark_slot_ = store_.take(store_.slots);
  store_.backend.copy_slot(slot_, mark_slot_);
}

void Sequence::settle(int length) {
  if (mark_ == kNone) return;
  if (!can_go_on_from(length)) {
    length = mark_;
    if (mark_slot_ != kNone) std::swap(slot_, mark_slot_);
  }
  assign(*this, length);
}

/// The oldest that the token at position `length` sees, or the last one if that token sees only itself.
int Sequence::first_window_page(int length) const {
  return std::max(0, length + 1 - std::max(2, store_.retention.window)) / kPageTokens;
}

void Sequence::release_window_pages(int end) {
  for (int page = std::min<int>(end, std::ssize(window_pages_)) - 1; page >= 0 && window_pages_[page] != kNone; --page)
    store_.window_pages.give_back(std::exchange(window_pages_[page], kNone));
}

void Sequence::own_last_page(Pool& pool, std::vector<int>& pages) {
  int& page = pages.back();
  if (pool.is_shared(page)) store_.make_room(pool);
  if (!pool.is_shared(page)) return;
  const int copy = pool.take();
  store_.backend.copy_page(&pool == &store_.window_pages, page, copy);
  pool.give_back(std::exchange(page, copy));
}

void Sequence::truncate(int length) {
  tokens_.resize(length);
  for (; std::ssize(pages_) > pages_for(length); pages_.pop_back()) store_.pages.give_back(pages_.back());
  for (; window_pages_.size() > pages_.size(); window_pages_.pop_back()) {
    if (window_pages_.back() != kNone) store_.window_pages.give_back(window_pages_.back());
  }
}

void Sequence::drop_mark() {
  mark_ = kNone;
  if (mark_slot_ != kNone) store_.slots.give_back(std::exchange(mark_slot_, kNone));
}

}  // namespace quern
