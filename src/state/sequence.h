#pragma once

#include <vector>

#include "ops/backend.h"
#include "state/pool.h"

namespace quern {

/// What a model forgets as it reads on, and how many earlier points each sequence may keep in spite of that.
struct Retention {
  int window = 0;  ///< of the layers that have one, or 0
  bool is_recurrent = false;
  int checkpoints = 0;

  /// The most pages that one window reaches into.
  int pages_of_window() const;

  /// Room for some sequences of `context` tokens each, read `rows` at a time.
  Capacity capacity(int sequences, int context, int rows) const;
};

/// A back end's memory for sequences.
struct Store {
  Store(Backend& owner, Retention rule, const Capacity& capacity)
      : backend(owner),
        retention(rule),
        pages(capacity.pages),
        window_pages(capacity.window_pages),
        slots(capacity.slots) {}

  Backend& backend;
  Retention retention;
  Pool pages;
  Pool window_pages;
  Pool slots;
};

/// The tokens of one text that a back end has read, and the pages and slots that hold what it remembers of them.
class Sequence {
 public:
  explicit Sequence(Store& store) : store_(store), slot_(store.slots.take()) {}
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence();

  /// So that growing to this many tokens allocates nothing.
  void reserve(int context);

  std::span<const int32_t> tokens() const { return tokens_; }
  int size() const { return static_cast<int>(tokens_.size()); }

  /// Adds tokens, and their rows to `batch`, which must run before the sequence changes again.
  /// The last `outputs` of the rows want logits.
  void extend(std::span<const int32_t> tokens, int outputs, std::vector<Row>& batch);

  /// Keeps the present length as one to rewind to. When there are too many, the oldest goes.
  void checkpoint();

  /// Keeps the longest prefix of at most `length` tokens from which the sequence can go on.
  void rewind(int length);

 private:
  static constexpr int kNone = -1;

  /// A checkpoint holds on to the window pages before it, and has its own copy of any recurrent state.
  struct Checkpoint {
    int length;
    int slot;
  };

  /// Whether going on from `length` tokens would read a window page.
  bool needs(int length, int page) const;
  bool can_go_on_from(int length) const;
  void release_window_pages();
  void drop(std::vector<Checkpoint>::iterator checkpoint);

  Store& store_;
  int slot_;
  std::vector<int32_t> tokens_;
  std::vector<int> pages_;
  std::vector<int> window_pages_;        ///< kNone where one was released
  std::vector<Checkpoint> checkpoints_;  ///< the shortest first
};

}  // namespace quern
