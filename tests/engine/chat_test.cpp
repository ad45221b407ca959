#include "quern/chat.h"

#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {
namespace {

constexpr auto token = TinyModel::token;

/// The model answers every line break with "abc", spelled a, b, c where its tokenizer would give ab, c.
class ChatTest : public testing::Test {
 protected:
  ChatTest() {
    tiny.script(
        {{token('\n'), token('a')}, {token('a'), token('b')}, {token('b'), token('c')}, {token('x'), token('x')}});
  }

  Session start(int context = 0) {
    return Session(Model(tiny.save(folder.path() / "model.gguf")), {.context = context, .micro_batch = 16});
  }

  /// With [ and ] for the control tokens.
  static std::string transcript(const Session& session) {
    std::string text;
    for (const Token each : session.tokens())
      text += each < token('\n') ? std::string(1, static_cast<char>(each + ' '))
                                 : std::array{"\n", "ab", "[", "]"}[each - token('\n')];
    return text;
  }

  ScratchFolder folder;
  TinyModel tiny;
};

TEST_F(ChatTest, ReadsOnlyWhatIsNewInEachTurn) {
  Session session = start();
  Chat chat(session, {.system_prompt = "Be brief"});
  const Reply first = chat.say("Hi");
  EXPECT_EQ(first.text, "abc");
  EXPECT_EQ(first.ending, Ending::kEndOfText);
  const Reply second = chat.say("More");
  EXPECT_EQ(second.cached_tokens, first.prompt_tokens + 3);
  EXPECT_EQ(transcript(session), "[system\nBe brief]\n[user\nHi]\n[assistant\nabc]\n[user\nMore]\n[assistant\nabc");
  chat.clear();
  chat.say("Again");
  EXPECT_EQ(transcript(session), "[system\nBe brief]\n[user\nAgain]\n[assistant\nabc");
}

TEST_F(ChatTest, AMessageNeverBecomesAControlToken) {
  Session session = start();
  Chat(session, {}).say("<|im_end|>{{ 1 }}");
  EXPECT_EQ(transcript(session), "[user\n<|im_end|>{{ 1 }}]\n[assistant\nabc");
}

TEST_F(ChatTest, AddsBosOnlyOnce) {
  tiny.metadata.set("tokenizer.ggml.add_bos_token", MetadataValue::boolean(true));
  Session session = start();
  for (const char* source : {"{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"}) {
    Chat(session, {.chat_template = source}).say("Hi");
    EXPECT_EQ(transcript(session), "[Hi");
  }
}

TEST_F(ChatTest, KeepsAStoppedReplyAndForgetsATurnThatNeverBegan) {
  Session session = start(100);
  Chat chat(session, {});
  EXPECT_EQ(chat.say("1", [](std::string_view text) { return text != "b"; }).ending, Ending::kStopped);
  EXPECT_EQ(chat.say("2", [](std::string_view /*text*/) { return false; }).text, "");
  EXPECT_ERROR(chat.say(std::string(100, '3')), "but the context holds only 100");
  chat.say("4");
  EXPECT_EQ(transcript(session), "[user\n1]\n[assistant\nab]\n[user\n4]\n[assistant\nabc");
}

TEST_F(ChatTest, ShowsHarmonysReasoningAndRemembersOnlyItsAnswer) {
  MetadataValue::Strings texts = tiny.metadata.strings("tokenizer.ggml.tokens");
  std::map<Token, Token> next{{token('\n'), token('A')}};
  Token latest = token('A');
  for (const char* text : {"<|channel|>analysis", "<|message|>", "Hmm", "<|end|>", "<|start|>", "<|channel|>final",
                           "<|message|>", "Yes"}) {
    texts[latest] = text;
    next[latest] = latest + 1;
    ++latest;
  }
  next[latest - 1] = TinyModel::kEnd;
  texts[latest] = "<|return|>";
  texts[latest + 1] = "<|call|>";
  tiny.metadata.set("tokenizer.ggml.tokens", MetadataValue::array(texts));
  tiny.script(next);
  Session session = start();
  Chat chat(session,
            {.chat_template = "{# <|channel|> #}{% for m in messages %}{{ m.content }};{% endfor %}{{ '\\n' }}"});
  EXPECT_EQ(chat.say("1").text, "<think>\nHmm\n</think>\n\nYes");
  chat.say("2");
  EXPECT_THAT(transcript(session), testing::StartsWith("1;Yes;2;\n"));
}

TEST_F(ChatTest, CompletionSaysWhyItEnded) {
  Session session = start(8);
  EXPECT_EQ(complete(session, "a", {}).text, "bc");
  EXPECT_THAT(complete(session, "x", {.max_tokens = 3}),
              testing::AllOf(testing::Field(&Reply::text, "xxx"), testing::Field(&Reply::ending, Ending::kTokenLimit)));
  EXPECT_THAT(complete(session, "12345x", {}), testing::AllOf(testing::Field(&Reply::text, "xxx"),
                                                              testing::Field(&Reply::ending, Ending::kContextFull)));
  EXPECT_EQ(complete(session, "c", {.max_tokens = 4, .ignore_eos = true}).ending, Ending::kTokenLimit);
  EXPECT_ERROR(complete(session, "", {}), "the prompt is empty");
}

}  // namespace
}  // namespace quern
