#include <map>
#include <random>

#include "state/prefix_cache.h"
#include "support/expect_error.h"

namespace quern {
namespace {

/// A model of a back end: each page and slot holds the tokens that were written to it, and each row checks that it
/// finds its own sequence's there.
class CheckingBackend : public Backend {
 public:
  explicit CheckingBackend(Retention retention) : retention_(retention) {}

  void read(Sequence& sequence, const std::vector<int32_t>& tokens) {
    std::vector<Row> batch;
    sequence.extend(tokens, 0, batch);
    for (const Row& row : batch) {
      pages_[place(row.pages, row.position)] = row.token;
      if (retention_.window > 0) window_pages_[place(row.window_pages, row.position)] = row.token;
    }
    for (const Row& row : batch) check(row, sequence.tokens());
  }

  std::span<float> run(Batch /*batch*/) override { return {}; }
  void copy_slot(int from, int to) override { slots_[to] = slots_[from]; }

  void copy_page(bool windowed, int from, int to) override {
    std::map<int, int32_t>& pool = windowed ? window_pages_ : pages_;
    for (int i = 0; i < kPageTokens; ++i) pool[to * kPageTokens + i] = pool[from * kPageTokens + i];
  }

 private:
  static int place(const int* pages, int position) {
    return pages[position / kPageTokens] * kPageTokens + position % kPageTokens;
  }

  void check(const Row& row, std::span<const int32_t> tokens) {
    for (const int position : {0, row.position / 2, std::max(0, row.position - 1), row.position})
      ASSERT_EQ(pages_[place(row.pages, position)], tokens[position]);
    for (const int age : {0, retention_.window / 2, std::max(0, retention_.window - 1)}) {
      const int position = std::max(0, row.position - age);
      ASSERT_TRUE(retention_.window == 0 || window_pages_[place(row.window_pages, position)] == tokens[position]);
    }
    ASSERT_TRUE(!retention_.is_recurrent() || row.position == 0 || slots_[row.slot] == tokens[row.position - 1]);
    slots_[row.slot] = row.token;
  }

  Retention retention_;
  std::map<int, int32_t> pages_, window_pages_, slots_;
};

constexpr int kContext = 2000;
constexpr int64_t kItem = 1 << 20;  // the bytes of a page or a slot
constexpr Retention kPlain{.page_bytes = kItem};
constexpr Retention kWindowed{50, kItem, kItem};
constexpr Retention kRecurrent{.page_bytes = kItem, .slot_bytes = kItem};

/// With no more room than the sequences themselves may need, and two more slots.
struct Fixture {
  explicit Fixture(Retention retention, int sequences = 1, int64_t budget = INT64_MAX)
      : backend(retention),
        store(backend, retention,
              {.pages = sequences * pages_for(kContext),
               .window_pages = sequences * (3 + retention.pages_of_window()),
               .slots = sequences + 2}),
        cache(store, sequences, budget) {}

  std::vector<int32_t> keep_new(int tokens) {
    Sequence& sequence = cache.sequences.front();
    grow(sequence, tokens);
    cache.keep(sequence, tokens);
    std::vector<int32_t> text(sequence.tokens().begin(), sequence.tokens().end());
    sequence.clear();
    return text;
  }

  int reach(std::span<const int32_t> text) {
    cache.resume(cache.sequences.front(), text);
    const int size = cache.sequences.front().size();
    cache.sequences.front().clear();
    return size;
  }

  void grow(Sequence& sequence, int count) {
    for (; count > 0; count -= 100) {
      std::vector<int32_t> tokens(std::min(count, 100));
      for (int32_t& token : tokens) token = ++latest_token;
      backend.read(sequence, tokens);
    }
  }

  CheckingBackend backend;
  Store store;
  PrefixCache cache;
  int32_t latest_token = 0;
};

TEST(Sequence, NumbersRowsAndMarksTheLastAsOutputs) {
  Fixture fixture(kPlain);
  Sequence& sequence = fixture.cache.sequences.front();
  fixture.grow(sequence, 1);
  std::vector<Row> batch;
  sequence.extend(std::vector{8, 9}, 1, batch);
  using testing::_;
  EXPECT_THAT(batch,
              testing::ElementsAre(testing::FieldsAre(8, 1, _, false, _, 0), testing::FieldsAre(9, 2, _, true, _, 0)));
  sequence.assign(sequence, 1);
  EXPECT_ERROR(fixture.grow(sequence, kContext + 100), "the context is full");
}

TEST(Sequence, TakesBackADraftAsFarAsItCan) {
  for (const auto& [retention, expected] : {std::pair(kPlain, 130), {kWindowed, 130}, {kRecurrent, 126}}) {
    Fixture fixture(retention);
    Sequence& sequence = fixture.cache.sequences.front();
    fixture.grow(sequence, 126);
    sequence.mark();
    fixture.grow(sequence, 8);
    sequence.settle(130);
    EXPECT_EQ(sequence.size(), expected);
    fixture.grow(sequence, 1);
  }
}

TEST(PrefixCache, ResumesAsFarAsWhatIsRememberedAllows) {
  for (const auto& [retention, expected] :
       {std::pair(kPlain, std::vector{990, 500, 100}), {kWindowed, {990, 300, 0}}, {kRecurrent, {300, 300, 0}}}) {
    Fixture fixture(retention, 2);
    Sequence& sequence = fixture.cache.sequences.front();
    fixture.grow(sequence, 300);
    fixture.cache.keep(sequence, 300);
    fixture.grow(sequence, 700);
    std::vector<int> reached;
    for (const int length : {990, 500, 100}) {
      fixture.cache.resume(sequence, sequence.tokens().first(std::min(length, sequence.size())));
      reached.push_back(sequence.size());
    }
    EXPECT_EQ(reached, expected);
  }
}

TEST(PrefixCache, GivesUpTheEndOfWhatWasUsedLongestAgo) {
  Fixture fixture(kPlain, 1, 10 * kItem + kItem / 2);
  const std::vector<int32_t> first = fixture.keep_new(4 * kPageTokens);
  const std::vector<int32_t> second = fixture.keep_new(4 * kPageTokens);
  EXPECT_EQ(fixture.reach(first), 4 * kPageTokens);
  const std::vector<int32_t> third = fixture.keep_new(5 * kPageTokens);
  fixture.reach({});
  EXPECT_LE(fixture.cache.bytes(), 10 * kItem + kItem / 2);
  EXPECT_EQ(fixture.reach(first), 4 * kPageTokens);
  EXPECT_EQ(fixture.reach(second), kPageTokens);
  EXPECT_EQ(fixture.reach(third), 5 * kPageTokens);
}

TEST(PrefixCache, RandomUseNeverRunsOutOrReadsAnotherTextsState) {
  std::mt19937 random;
  for (const Retention retention :
       {kPlain, kWindowed, kRecurrent, {1, kItem, kItem}, {64, kItem, kItem}, {130, kItem, kItem, kItem}}) {
    Fixture fixture(retention, 3, 40 * kItem);
    std::vector<std::vector<int32_t>> texts(1);
    for (int step = 0; step < 1500 && !HasFailure(); ++step) {
      Sequence& sequence = fixture.cache.sequences[random() % 3];
      const int amount = std::min<int>(random() % 250, kContext - sequence.size());
      const std::span<const int32_t> text = texts[texts.size() - 1 - random() % std::min<size_t>(texts.size(), 5)];
      switch (random() % 5) {
        case 0:
          fixture.cache.keep(sequence, sequence.size());
          texts.emplace_back(sequence.tokens().begin(), sequence.tokens().end());
          break;
        case 1:
          fixture.cache.resume(sequence,
                               text.first(text.size() - random() % 2 * std::min<size_t>(amount, text.size())));
          break;
        case 2:
          sequence.mark();
          fixture.grow(sequence, amount % 8);
          sequence.settle(sequence.size() - amount % 8 / 2);
          break;
        default: fixture.grow(sequence, amount);
      }
    }
    fixture.cache.clear();
    EXPECT_EQ(fixture.store.used_bytes(), 3 * retention.slot_bytes);
  }
}

}  // namespace
}  // namespace quern
