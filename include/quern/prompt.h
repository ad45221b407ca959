#pragma once

#include <memory>
#include <span>

#include "quern/conversation.h"
#include "quern/model.h"

namespace quern {

/// The tokens that a reply follows, and the form that it must have. Copies are cheap.
class Prompt {
 public:
  /// To be continued as it stands. Control tokens' text in it becomes those tokens.
  Prompt(const Model& model, std::string_view text);
  Prompt(const Model& model, std::vector<Token> tokens);

  std::span<const Token> tokens() const;

  /// For the engine's own use.
  struct Parts;
  explicit Prompt(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

/// Makes prompts from conversations, with a chat template. Copies are cheap, and threads may share one.
class Prompter {
 public:
  /// `chat_template` is Jinja source, in place of the file's. Fails if there is neither.
  explicit Prompter(const Model& model, const std::optional<std::string>& chat_template = {});

  /// Fails if the template refuses the conversation, or a schema that must be enforced cannot be.
  /// Where `known` spells the same text with other tokens, the prompt takes those.
  Prompt prompt(const Conversation& conversation, std::span<const Token> known = {}) const;

  const std::string& chat_template() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace quern
