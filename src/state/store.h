#pragma once

#include <functional>

#include "base/arithmetic.h"
#include "ops/backend.h"
#include "state/pool.h"

namespace quern {

inline int pages_for(int64_t tokens) { return static_cast<int>(ceil_div(tokens, kPageTokens)); }

/// What a model remembers of a sequence, and what it forgets as it reads on.
struct Retention {
  int window = 0;  ///< of the layers that have one, or 0
  int64_t page_bytes = 0;
  int64_t window_page_bytes = 0;
  int64_t slot_bytes = 0;  ///< of recurrent state

  bool is_recurrent() const { return slot_bytes > 0; }
  bool forgets() const { return window > 0 || is_recurrent(); }

  /// The most pages that one window reaches into.
  int pages_of_window() const { return window == 0 ? 0 : pages_for(window) + 1; }

  int64_t bytes(const Capacity& capacity) const {
    return capacity.pages * page_bytes + capacity.window_pages * window_page_bytes + capacity.slots * slot_bytes;
  }
};

/// A back end's memory for sequences.
struct Store {
  Store(Backend& owner, Retention rule, const Capacity& capacity)
      : backend(owner),
        retention(rule),
        pages(capacity.pages, rule.page_bytes),
        window_pages(capacity.window_pages, rule.window_page_bytes),
        slots(capacity.slots, rule.slot_bytes) {}

  /// Reclaims until one of the pool's is free. Returns whether one is.
  bool make_room(const Pool& pool) const {
    while (pool.is_used_up() && reclaim()) continue;
    return !pool.is_used_up();
  }

  int take(Pool& pool) const {
    make_room(pool);
    return pool.take();
  }

  int64_t used_bytes() const { return pages.used_bytes() + window_pages.used_bytes() + slots.used_bytes(); }

  Backend& backend;
  Retention retention;
  Pool pages;
  Pool window_pages;
  Pool slots;
  /// Lets go of something that is only kept in case it is needed. Returns false if there is nothing.
  std::function<bool()> reclaim = [] { return false; };
};

}  // namespace quern
