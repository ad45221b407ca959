// Sessions and chats on the families whose layers forget: those with windows, convolutions or the delta rule.

#include "engine/allocations.h"
#include "engine/family_test.h"
#include "quern/chat.h"
#include "support/expect_error.h"

namespace quern {
namespace {

using ForgettingLayersTest = FamilyTest;

TEST_P(ForgettingLayersTest, ASequenceIsTheSameAloneAndBesideOthers) {
  Session alone = start();
  Session shared = start({.threads = 3, .sequences = 3});
  const auto beside_others = [&](std::span<const Token> tokens) {
    Logits logits;
    const Session::Input inputs[] = {{2, part(7, 30), 0}, {1, tokens, 1}, {0, part(50, 1), 0}};
    shared.read(inputs, [&](std::span<float> row) { logits.assign(row.begin(), row.end()); });
    return logits;
  };
  EXPECT_EQ(beside_others(part(0, 300)), next(alone, part(0, 300)));
  for (int i = 300; i < 305; ++i) EXPECT_EQ(beside_others(part(i, 1)), next(alone, part(i, 1)));
}

TEST_P(ForgettingLayersTest, AGeneratedTokenAllocatesNothing) {
  Session session = start({.threads = 2});
  for (const Sampling& sampling : {Sampling{.repeat_last_n = -1, .repeat_penalty = 1.1F}, Sampling{.top_k = 0}}) {
    std::vector<int64_t> counts;
    counts.reserve(400);
    complete(session, "x", {.sampling = sampling, .max_tokens = 300, .ignore_eos = true}, [&](std::string_view piece) {
      if (!piece.empty()) counts.push_back(allocations());
      return true;
    });
    ASSERT_GT(counts.size(), 100);
    EXPECT_EQ(counts.front(), counts.back());
  }
}

TEST_P(ForgettingLayersTest, AReusedSlotLeaksNothing) {
  Session fresh = start();
  Session reused = start();
  reused.read(part(100, 300));
  reused.checkpoint();
  reused.rewind(0);
  EXPECT_EQ(next(reused, part(0, 2)), next(fresh, part(0, 2)));
  EXPECT_EQ(next(reused, part(2, 90)), next(fresh, part(2, 90)));
}

TEST_P(ForgettingLayersTest, ResumingFromACheckpointIsLikeStartingAfresh) {
  Session fresh = start({.micro_batch = 8});
  const Logits expected = next(fresh, part(0, 130));
  Session resumed = start({.micro_batch = 8});
  resumed.read(part(0, 100));
  resumed.checkpoint();
  for (int attempt = 0; attempt < 2; ++attempt) {
    resumed.read(text);
    resumed.rewind(200);
    ASSERT_EQ(resumed.tokens().size(), 100);
  }
  EXPECT_EQ(next(resumed, part(100, 30)), expected);
}

TEST_P(ForgettingLayersTest, CheckpointsKeepToTheirBudget) {
  Session session = start({.micro_batch = 8, .checkpoint_mebibytes = 0});
  EXPECT_EQ(memory_need(session.model(), session.options()).checkpoints, 0);
  session.read(part(0, 100));
  session.checkpoint();
  session.read(text);
  session.rewind(100);
  EXPECT_TRUE(session.tokens().empty());
}

TEST_P(ForgettingLayersTest, TheirMemoryDoesNotGrowWithTheContext) {
  const Model model = start().model();
  // One of the two layers sees everything: keys and values, 2 heads of 16, 2 bytes each.
  EXPECT_EQ(memory_need(model, {.context = 1 << 20}).cache - memory_need(model, {.context = 1 << 19}).cache,
            (1 << 19) * 2 * 32 * 2);
}

TEST_P(ForgettingLayersTest, AChatThatDropsReasoningReadsOnlyTheLastReplyAgain) {
  Session session = start({.micro_batch = 8});
  Chat chat(session, {.generation = {.sampling = {.seed = 1}, .max_tokens = 200, .ignore_eos = true},
                      .chat_template = "{% for m in messages %}<|im_start|>{{ m.content[:60] }}<|im_end|>{% endfor %}"
                                       "{% if add_generation_prompt %}<|im_start|><think>{% endif %}"});
  constexpr int kOpeningTokens = 8;
  Reply earlier = chat.say("A question");
  for (int turn = 0; turn < 6; ++turn) {
    const Reply reply = chat.say("Another");
    EXPECT_GE(reply.cached_tokens, earlier.cached_tokens + earlier.prompt_tokens - kOpeningTokens);
    earlier = reply;
  }
}

INSTANTIATE_TEST_SUITE_P(Families, ForgettingLayersTest, testing::Values("gpt-oss", "lfm2", "qwen35"));

}  // namespace
}  // namespace quern
