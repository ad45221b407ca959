#pragma once

#include "text/chat_template.h"
#include "text/message_adaptation.h"
#include "text/reply/plan.h"
#include "text/tokenizer.h"

namespace quern {

/// Lays out conversations with a model's chat template. What the template has no place for, such as a system message or
/// tools, goes into the messages that it does take. Several threads may use it at once.
class ChatLayout {
 public:
  /// `tokenizer` must outlive it.
  ChatLayout(std::string_view source, const Tokenizer& tokenizer);

  struct Laid {
    std::vector<Token> tokens;
    /// How many of the last ones only open the reply. A template may not repeat them in later turns.
    int opening_tokens;
    ReplyPlan::Start start;
  };

  Laid lay_out(const Conversation& conversation) const;

  const ReplyFormat& format() const { return format_; }

 private:
  using CallNames = std::map<std::string, std::string>;  ///< by id

  TemplateAbilities try_template() const;
  nlohmann::ordered_json variables(const Conversation& conversation, const std::vector<Message>& messages) const;
  nlohmann::ordered_json describe(const Message& message, CallNames& names) const;
  nlohmann::ordered_json shielded(const nlohmann::ordered_json& value) const;
  std::vector<Token> encode(std::string_view text) const;

  const Tokenizer& tokenizer_;
  ChatTemplate template_;
  ReplyFormat format_;
  TemplateAbilities can_;
};

}  // namespace quern
