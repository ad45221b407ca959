// Passes of at most 8 rows give the same bits however they are made up, so replies must be the very same.

#include "quern/scheduler.h"

#include <random>

#include "engine/family_test.h"
#include "support/expect_error.h"

namespace quern {
namespace {

using Tokens = std::vector<Token>;

struct Recorder : Listener {
  bool wants_more() override { return stays; }
  void add(Part /*part*/, std::string_view /*piece*/, std::span<const TokenScores> scores) override {
    for (const TokenScores& each : scores) chosen.emplace_back(each.chosen.token, each.chosen.log_probability);
  }
  void end(Reply whole) override { reply = std::move(whole); }
  void fail(const std::exception_ptr& error) override { std::rethrow_exception(error); }

  bool stays = true;
  std::vector<std::pair<Token, float>> chosen;
  std::optional<Reply> reply;
};

class SchedulerTest : public FamilyTest {
 protected:
  std::shared_ptr<Recorder> ask(Scheduler& scheduler, Session& session, const Tokens& prompt) const {
    auto recorder = std::make_shared<Recorder>();
    scheduler.add({session, Prompt(session.model(), prompt), options, recorder});
    return recorder;
  }

  std::vector<std::shared_ptr<Recorder>> answer(Session& session, const std::vector<Tokens>& prompts) const {
    Scheduler scheduler(session);
    std::vector<std::shared_ptr<Recorder>> recorders;
    recorders.reserve(prompts.size());
    for (const Tokens& prompt : prompts) recorders.push_back(ask(scheduler, session, prompt));
    while (scheduler.step()) continue;
    return recorders;
  }

  /// Returns the replies.
  std::vector<Reply> expect_as_if_alone(Session& session, const std::vector<Tokens>& prompts) {
    std::vector<Reply> replies;
    for (const std::shared_ptr<Recorder>& recorder : answer(session, prompts)) {
      Session alone(session.model(),
                    {.context = session.options().context, .micro_batch = 8, .threads = 1, .draft_tokens = 0});
      const std::shared_ptr<Recorder> expected = answer(alone, {prompts[replies.size()]}).front();
      EXPECT_FALSE(expected->chosen.empty());
      EXPECT_EQ(recorder->chosen, expected->chosen) << "prompt " << replies.size();
      replies.push_back(recorder->reply.value());
    }
    return replies;
  }

  Tokens random_tokens(int count, Tokens beginning = {}) {
    for (int i = 0; i < count; ++i) beginning.push_back(static_cast<Token>(random() % TinyModel::kAb));
    return beginning;
  }

  GenerationOptions options{.sampling = {.seed = 1}, .max_tokens = 40, .ignore_eos = true, .likeliest_tokens = 0};
  std::mt19937 random;
};

TEST_P(SchedulerTest, RepliesAreTheSameTogetherAndFromTheCache) {
  Session session = start({.micro_batch = 8, .threads = 2, .sequences = 3, .is_pooled = true});
  const Tokens shared = random_tokens(200);
  const std::vector<Tokens> prompts{random_tokens(30, shared), random_tokens(5), random_tokens(70, shared), shared,
                                    random_tokens(90)};
  EXPECT_GE(expect_as_if_alone(session, prompts)[2].cached_tokens, 200);
  const std::vector<Reply> again = expect_as_if_alone(session, prompts);
  for (const Reply& reply : again) EXPECT_EQ(reply.prompt_tokens, 1);
}

TEST_P(SchedulerTest, EachReplyMayFillTheWholeContextThoughTheyShareIt) {
  for (const int mebibytes : {0, 1}) {
    Session session =
        start({.context = 256, .micro_batch = 8, .sequences = 4, .checkpoint_mebibytes = mebibytes, .is_pooled = true});
    options.max_tokens = -1;
    for (const Reply& reply :
         expect_as_if_alone(session, {random_tokens(9), random_tokens(20), random_tokens(70), random_tokens(256)})) {
      EXPECT_EQ(reply.ending, Ending::kContextFull);
      EXPECT_EQ(reply.cached_tokens + reply.prompt_tokens + reply.generated_tokens, 257);
    }
    EXPECT_THROW(answer(session, {random_tokens(257)}), PromptTooLong);
  }
}

TEST_P(SchedulerTest, DraftsChangeNoTokenWhetherGreedyOrSampled) {
  Session session = start({.micro_batch = 8});
  options.max_tokens = 400;
  // With so few tokens to choose from, the text often repeats itself for a while.
  options.logit_biases = {{1, 100}, {2, 100}};
  int drafted = 0;
  int accepted = 0;
  for (const float temperature : {0.0F, 0.3F, 1.0F}) {
    options.sampling.temperature = temperature;
    const Reply reply = expect_as_if_alone(session, {random_tokens(50)}).front();
    drafted += reply.drafted_tokens;
    accepted += reply.accepted_tokens;
  }
  EXPECT_GT(accepted, 20);
  EXPECT_LT(accepted, drafted);
}

TEST_P(SchedulerTest, ADraftModelChangesNoTokenAndRestsIfItMisses) {
  const Model model = start().model();
  options.max_tokens = 300;
  options.sampling = {.presence_penalty = 0.1F, .temperature = 0};
  Session with_itself(model, {.micro_batch = 8, .draft_model = model});
  EXPECT_GT(expect_as_if_alone(with_itself, {random_tokens(50)}).front().accepted_tokens, 0);

  TinyModel stubborn;
  stubborn.script({});
  options.sampling = {.top_k = 0, .temperature = 5, .seed = 1};
  Session with_other(model, {.micro_batch = 8, .draft_model = Model(stubborn.save(folder.path() / "draft.gguf"))});
  EXPECT_LT(expect_as_if_alone(with_other, {random_tokens(50)}).front().drafted_tokens, 30);
}

TEST_P(SchedulerTest, ASecondQuestionReusesTheDocumentAfterOtherRequests) {
  Session session = start({.context = 20000, .sequences = 2, .is_pooled = true});
  const Tokens document = random_tokens(16384);
  answer(session, {random_tokens(300, document)});
  answer(session, {random_tokens(500), random_tokens(20), random_tokens(3000)});
  EXPECT_GE(answer(session, {random_tokens(40, document)}).front()->reply->cached_tokens, 0.95 * 16384);
  EXPECT_EQ(answer(session, {random_tokens(40, document)}).front()->reply->cached_tokens, 16384);
}

TEST_P(SchedulerTest, ALongPromptHoldsUpNeitherAReplyNorAShortPrompt) {
  Session session = start({.micro_batch = 16, .sequences = 3, .is_pooled = true});
  Scheduler scheduler(session);
  const std::shared_ptr<Recorder> slow = ask(scheduler, session, random_tokens(1000));
  scheduler.step();
  const std::shared_ptr<Recorder> quick = ask(scheduler, session, random_tokens(20));
  while (!quick->reply) scheduler.step();
  EXPECT_TRUE(slow->chosen.empty());

  slow->stays = false;
  EXPECT_FALSE(scheduler.step());
  EXPECT_EQ(slow->reply->ending, Ending::kStopped);
}

INSTANTIATE_TEST_SUITE_P(Families, SchedulerTest, testing::Values("llama", "gemma3", "gpt-oss", "lfm2", "qwen35"));

TEST(DraftModel, MustHaveTheSameTokens) {
  const ScratchFolder folder;
  TinyModel other;
  MetadataValue::Strings texts = other.metadata.strings("tokenizer.ggml.tokens");
  std::reverse(texts.begin(), texts.begin() + 10);
  other.metadata.set("tokenizer.ggml.tokens", MetadataValue::array(texts));
  EXPECT_ERROR(Session(Model(TinyModel().save(folder.path() / "a.gguf")),
                       {.draft_model = Model(other.save(folder.path() / "b.gguf"))}),
               "another vocabulary");
}

}  // namespace
}  // namespace quern
