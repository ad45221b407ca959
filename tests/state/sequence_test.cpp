#include "state/sequence.h"

#include <map>
#include <random>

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

 private:
  static int place(const int* pages, int position) {
    return pages[position / kPageTokens] * kPageTokens + position % kPageTokens;
  }

  void check(const Row& row, std::span<const int32_t> tokens) {
    for (const int position : {0, row.position / 2, row.position})
      ASSERT_EQ(pages_[place(row.pages, position)], tokens[position]);
    for (const int age : {0, retention_.window / 2, retention_.window - 1}) {
      const int position = std::max(0, row.position - age);
      ASSERT_TRUE(retention_.window == 0 || window_pages_[place(row.window_pages, position)] == tokens[position]);
    }
    ASSERT_TRUE(!retention_.is_recurrent || row.position == 0 || slots_[row.slot] == tokens[row.position - 1]);
    slots_[row.slot] = row.token;
  }

  Retention retention_;
  std::map<int, int32_t> pages_, window_pages_, slots_;
};

struct Fixture {
  explicit Fixture(Retention retention, int sequences = 1)
      : backend(retention), store(backend, retention, retention.capacity(sequences, 2000, 100)) {}

  void grow(Sequence& sequence, int count) {
    for (; count > 0; count -= 100) {
      std::vector<int32_t> tokens(std::min(count, 100));
      for (int32_t& token : tokens) token = ++latest_token;
      backend.read(sequence, tokens);
    }
  }

  CheckingBackend backend;
  Store store;
  int32_t latest_token = 0;
};

TEST(Sequence, NumbersRowsAndMarksTheLastAsOutputs) {
  Fixture fixture({});
  Sequence sequence(fixture.store);
  fixture.grow(sequence, 1);
  std::vector<Row> batch;
  sequence.extend(std::vector{8, 9}, 1, batch);
  using testing::_;
  EXPECT_THAT(batch,
              testing::ElementsAre(testing::FieldsAre(8, 1, _, false, _, 0), testing::FieldsAre(9, 2, _, true, _, 0)));
  sequence.rewind(1);
  EXPECT_ERROR(fixture.grow(sequence, 2100), "the context is full");
}

TEST(Sequence, RewindsAsFarAsWhatItRemembersAllows) {
  for (const auto& [retention, expected] : {std::pair(Retention{}, std::vector{990, 500, 100}),
                                            {{.window = 50, .checkpoints = 1}, {990, 300, 0}},
                                            {{.is_recurrent = true, .checkpoints = 2}, {300, 300, 0}}}) {
    Fixture fixture(retention);
    Sequence sequence(fixture.store);
    fixture.grow(sequence, 300);
    sequence.checkpoint();
    fixture.grow(sequence, 700);
    std::vector<int> reached;
    for (const int length : {990, 500, 100}) {
      sequence.rewind(length);
      reached.push_back(sequence.size());
    }
    EXPECT_EQ(reached, expected);
  }
}

TEST(Sequence, AWindowsMemoryDoesNotGrowWithTheContext) {
  const Retention retention{.window = 128, .checkpoints = 2};
  EXPECT_EQ(retention.capacity(1, 1 << 20, 512).window_pages, retention.capacity(1, 4096, 512).window_pages);
}

TEST(Sequence, RandomUseNeverRunsOutOrReadsAnotherSequencesState) {
  std::mt19937 random;
  for (const Retention retention : {Retention{1, false, 0}, {64, false, 2}, {130, true, 3}, {0, true, 1}}) {
    Fixture fixture(retention, 2);
    Sequence sequences[] = {Sequence(fixture.store), Sequence(fixture.store)};
    for (int step = 0; step < 1000 && !HasFailure(); ++step) {
      Sequence& sequence = sequences[random() % 2];
      const int amount = static_cast<int>(random() % 250);
      switch (random() % 4) {
        case 0: sequence.checkpoint(); break;
        case 1: sequence.rewind(sequence.size() - amount); break;
        default: fixture.grow(sequence, std::min(amount, 2000 - sequence.size()));
      }
    }
  }
}

}  // namespace
}  // namespace quern
