#pragma once

#include <functional>

#include "text/grammar/notation.h"

namespace quern {

/// How a family of models writes tool calls. A call is a head, which is one of `before`, the tool's name and one of
/// `after`, then the arguments' members, and then the tail.
struct CallSyntax {
  struct Head {
    std::vector<std::string> before;
    std::vector<std::string> after;
  };

  std::vector<Head> first_heads;
  std::vector<Head> later_heads;  ///< none if a reply has one call at most
  std::string tail;
  std::vector<std::string> endings{""};  ///< after the last call
  std::vector<std::string> triggers;     ///< beginnings of a head that already tell that a call has begun
  Notation notation = Notation::json();
};

/// The markup in a model's replies.
struct ReplyFormat {
  enum class Family { kNone, kQwenJson, kQwenXml, kLlama3, kHarmony, kGemma4, kLfm2 };

  /// As the source of its chat template shows. With kNone, calls take Qwen's JSON form, which has to be explained.
  ReplyFormat(std::string_view chat_template, const std::function<bool(std::string_view text)>& is_control_token);

  /// A piece of markup as the model's tokens spell it: with kControlMark before each control token.
  std::string spelled(std::string_view text) const;

  Family family = Family::kNone;
  /// Both are empty if the model does not reason. In harmony, they are the first message's header and end.
  std::string reasoning_start;
  std::string reasoning_end;
  CallSyntax calls;
  std::vector<std::string> control_tokens;  ///< the texts of those among the markup
};

}  // namespace quern
