#include "state/sequence.h"

#include "support/expect_error.h"

namespace quern {
namespace {

TEST(Sequence, NumbersRowsAndMarksTheLastAsOutputs) {
  PagePool pool(1);
  Sequence sequence(pool);
  std::vector<Row> batch;
  sequence.extend(std::vector{7}, 0, batch);
  batch.clear();
  sequence.extend(std::vector{8, 9}, 1, batch);
  EXPECT_THAT(batch, testing::ElementsAre(testing::FieldsAre(8, 1, testing::_, false),
                                          testing::FieldsAre(9, 2, testing::_, true)));
}

TEST(Sequence, GivesBackThePagesThatItRewindsPast) {
  PagePool pool(2);
  Sequence first(pool);
  Sequence second(pool);
  std::vector<Row> batch;
  first.extend(std::vector(kPageTokens + 1, 0), 0, batch);
  EXPECT_ERROR(second.extend(std::vector{0}, 0, batch), "the context is full");
  first.rewind(kPageTokens);
  second.extend(std::vector{0}, 0, batch);
  EXPECT_EQ(first.size(), kPageTokens);
  EXPECT_EQ(batch.back().pages[0], 1);
}

}  // namespace
}  // namespace quern
