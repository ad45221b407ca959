#include "quern/chat.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/generator.h"
#include "engine/model_parts.h"
#include "engine/respell.h"
#include "text/chat_template.h"

namespace quern {
namespace {

using Json = nlohmann::ordered_json;

std::string template_source(const Metadata& metadata, const ChatOptions& options) {
  constexpr std::string_view kKey = "tokenizer.chat_template";
  if (options.chat_template) return *options.chat_template;
  if (!metadata.contains(kKey))
    fail("the model has no chat template: complete text with --raw, or give one with --chat-template-file");
  return metadata.string(kKey);
}

}  // namespace

struct Chat::State {
  State(Session& in, const ChatOptions& options, std::string_view source)
      : session(in),
        tokenizer(in.model().parts().tokenizer),
        layout(source),
        uses_harmony(HarmonyReader::is_used_by(source)),
        generator(in, options.generation) {
    opening = {{"messages", Json::array()}, {"add_generation_prompt", true}};
    if (const auto bos = tokenizer.bos()) opening["bos_token"] = tokenizer.piece(*bos);
    if (const auto eos = tokenizer.eos()) opening["eos_token"] = tokenizer.piece(*eos);
    if (options.reasoning) opening["enable_thinking"] = *options.reasoning;
    if (options.system_prompt) add_message(opening, "system", *options.system_prompt);
    variables = opening;
  }

  void add_message(Json& to, const char* role, std::string_view text) const {
    to["messages"].push_back({{"role", role}, {"content", tokenizer.shield(text)}});
  }

  std::vector<Token> prompt(const Json& from) const {
    std::vector<Token> tokens = tokenizer.encode(layout.render(from), {.add_special = false, .shielded = true});
    if (tokenizer.adds_bos() && (tokens.empty() || tokens.front() != tokenizer.bos()))
      tokens.insert(tokens.begin(), *tokenizer.bos());
    return respell(tokens, session.tokens(), tokenizer);
  }

  /// A template may open the reply in a way that it does not repeat in later turns, such as for reasoning.
  size_t tokens_before_reply(Json from, std::span<const Token> whole) const {
    if (!session.needs_checkpoints()) return 0;
    from["add_generation_prompt"] = false;
    return std::ranges::mismatch(whole, prompt(from)).in1 - whole.begin();
  }

  Session& session;
  const Tokenizer& tokenizer;
  ChatTemplate layout;
  bool uses_harmony;
  Generator generator;
  Json opening;    ///< the template's variables before the first turn
  Json variables;  ///< and now
};

Chat::Chat(Session& session, const ChatOptions& options)
    : state_(std::make_unique<State>(session, options,
                                     template_source(session.model().parts().file.metadata(), options))) {}
Chat::Chat(Chat&&) noexcept = default;
Chat::~Chat() = default;

Reply Chat::say(std::string_view message, const TextSink& sink) {
  Json variables = state_->variables;
  state_->add_message(variables, "user", message);
  const std::vector<Token> prompt = state_->prompt(variables);
  HarmonyReader harmony;
  Reply reply = state_->generator.run(
      {prompt, state_->tokens_before_reply(variables, prompt), true, state_->uses_harmony ? &harmony : nullptr}, sink);
  if (reply.ending == Ending::kStopped && reply.text.empty()) return reply;
  state_->add_message(variables, "assistant", state_->uses_harmony ? harmony.answer() : reply.text);
  state_->variables = std::move(variables);
  return reply;
}

void Chat::clear() { state_->variables = state_->opening; }

}  // namespace quern
