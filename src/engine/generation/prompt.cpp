#include <mutex>

#include "base/error.h"
#include "engine/generation/prompt_parts.h"
#include "engine/generation/respell.h"
#include "engine/model_parts.h"
#include "text/chat_layout.h"

namespace quern {
namespace {

std::string template_of(const Model& model) {
  if (!model.info().has_chat_template)
    fail("the model has no chat template: complete text with --raw, or give one with --chat-template-file");
  return model.parts().file.metadata().string("tokenizer.chat_template");
}

}  // namespace

Prompt::Prompt(const Model& model, std::string_view text)
    : parts_(std::make_shared<Parts>(Parts{model, model.parts().tokenizer.encode(text), 0, text.empty()})) {}

Prompt::Prompt(const Model& model, std::vector<Token> tokens)
    : parts_(std::make_shared<Parts>(Parts{model, std::move(tokens)})) {
  expect_known_tokens(model, parts_->tokens);
}

std::span<const Token> Prompt::tokens() const { return parts_->tokens; }

struct Prompter::State {
  State(Model from, std::string chat_template)
      : model(std::move(from)), source(std::move(chat_template)), layout(source, model.parts().tokenizer) {}

  Model model;
  std::string source;
  ChatLayout layout;
  std::once_flag sorting;
  std::shared_ptr<const SortedTokens> sorted_tokens;
};

Prompter::Prompter(const Model& model, const std::optional<std::string>& chat_template)
    : state_(std::make_shared<State>(model, chat_template ? *chat_template : template_of(model))) {}

const std::string& Prompter::chat_template() const { return state_->source; }

Prompt Prompter::prompt(const Conversation& conversation, std::span<const Token> known) const {
  const Tokenizer& tokenizer = state_->model.parts().tokenizer;
  const auto [tokens, opening_tokens, start] = state_->layout.lay_out(conversation);
  Prompt::Parts parts{state_->model, respell(tokens, known, tokenizer), opening_tokens, !conversation.continues_last,
                      ReplyPlan(state_->layout.format(), conversation, start)};
  if (parts.plan.replies != kAnything) {
    std::call_once(state_->sorting, [&] { state_->sorted_tokens = std::make_shared<SortedTokens>(tokenizer); });
    parts.sorted_tokens = state_->sorted_tokens;
  }
  return Prompt(std::make_shared<const Prompt::Parts>(std::move(parts)));
}

}  // namespace quern
