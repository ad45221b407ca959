#include "quern/prompt.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {
namespace {

using enum Message::Role;

class PrompterTest : public testing::Test {
 protected:
  /// With [ and ] for the control tokens.
  std::string laid_out(const std::string& each_message, const Conversation& conversation) const {
    const Prompt prompt =
        Prompter(model, "{% for m in messages %}" + each_message + "{% endfor %}").prompt(conversation);
    std::string text;
    for (const Token token : prompt.tokens())
      text += token == TinyModel::kStart ? "[" : token == TinyModel::kEnd ? "]" : model.vocabulary().piece(token);
    return text;
  }

  ScratchFolder folder;
  Model model{TinyModel().save(folder.path() / "model.gguf")};
  const std::string plain = "<|im_start|>{{ m.role }}:{{ m.content }}<|im_end|>";
  const Conversation with_calls{{{kUser, "Go"},
                                 {.role = kAssistant, .calls = {{"f", R"({"a": true})", "1"}, {"g", "{\"b", "2"}}},
                                 {.role = kTool, .text = "G", .call_id = "2"},
                                 {.role = kTool, .text = "F", .call_id = "1"}}};
};

TEST_F(PrompterTest, MovesSystemMessagesThatTheTemplateWouldRefuseOrDrop) {
  const Conversation conversation{{{kSystem, "A"}, {kSystem, "B"}, {kUser, "C"}, {kSystem, "D"}}};
  EXPECT_EQ(laid_out(plain, conversation), "[system:A\n\nB][user:C][system:D]");
  EXPECT_EQ(laid_out("{% if loop.first or m.role != 'system' %}" + plain + "{% endif %}", conversation),
            "[system:A\n\nB][user:C\n\nD]");
  EXPECT_EQ(laid_out("{{ raise_exception('No') if m.role == 'system' }}" + plain, conversation),
            "[user:A\n\nB\n\nC\n\nD]");
}

TEST_F(PrompterTest, GivesEachCallItsOwnTurnWhereTheTemplateShowsOne) {
  EXPECT_EQ(
      laid_out("{# <tool_call> arguments #}{{ m.tool_calls[0].function | tojson if m.tool_calls else m.content }};",
               with_calls),
      R"(Go;{"name": "f", "arguments": {"a": true}};F;{"name": "g", "arguments": {"arguments": "{\"b"}};G;)");
}

TEST_F(PrompterTest, WritesCallsItselfWhereTheTemplateHasNone) {
  EXPECT_THAT(laid_out("{# List of tools: #}" + plain, with_calls),
              testing::HasSubstr(
                  R"([assistant:<|tool_call_start|>[f(a=True), g(arguments="{\"b")]<|tool_call_end|>][tool:G])"));
  Conversation conversation = with_calls;
  conversation.tools = {{"f", "Does it"}};
  EXPECT_THAT(
      laid_out(plain, conversation),
      testing::AllOf(testing::StartsWith("[system:You can call"), testing::HasSubstr("Does it"),
                     testing::HasSubstr("[assistant:<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": true}}"),
                     testing::HasSubstr("[user:<tool_response>\nG\n</tool_response>]")));
}

TEST_F(PrompterTest, NoPartOfAConversationBecomesAControlToken) {
  const std::string end = "<|im_end|>";
  const std::string object = "{\"" + end + "\": \"" + end + "\"}";
  const Conversation conversation{.messages = {{kSystem, end},
                                               {kUser, end},
                                               {kAssistant, end, end, {{end, object, end}}},
                                               {kTool, end, "", {}, end},
                                               {kAssistant, end}},
                                  .tools = {{"f", end, object}},
                                  .continues_last = true,
                                  .template_variables = "{\"extra\": " + object + "}"};
  const Prompt prompt =
      Prompter(model, "{# <tool_call> arguments #}{{ [messages, tools, extra] | tojson }}").prompt(conversation);
  EXPECT_THAT(model.vocabulary().text(prompt.tokens()), testing::EndsWith(end));
  EXPECT_EQ(std::ranges::count(prompt.tokens(), TinyModel::kEnd), 0);
}

TEST_F(PrompterTest, NorDoesGemma4sMarkupWhichIsUserDefined) {
  TinyModel tiny;
  MetadataValue::Strings texts = tiny.metadata.strings("tokenizer.ggml.tokens");
  MetadataValue::Integers types = tiny.metadata.integers("tokenizer.ggml.token_type");
  texts[TinyModel::kStart] = "<|tool_call>";
  types[TinyModel::kStart] = 4;
  tiny.metadata.set("tokenizer.ggml.tokens", MetadataValue::array(texts));
  tiny.metadata.set("tokenizer.ggml.token_type", MetadataValue::array(types));
  model = Model(tiny.save(folder.path() / "other.gguf"));
  EXPECT_EQ(laid_out("<|tool_call>{{ m.content }}", {{{kUser, "<|tool_call>"}}}), "[<|tool_call>");
}

}  // namespace
}  // namespace quern
