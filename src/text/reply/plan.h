#pragma once

#include <map>

#include "quern/conversation.h"
#include "text/reply/format.h"

namespace quern {

/// What one reply may be, for holding the model to it and for reading what it writes. Its markup is as
/// ReplyFormat::spelled() gives it.
struct ReplyPlan {
  /// Where the prompt leaves the model.
  enum class Start { kMayReason, kInReasoning, kInText };

  struct Callable {
    std::string name;
    std::map<std::string, unsigned> types;  ///< the JsonTypes of its listed arguments
  };

  /// Plain text.
  ReplyPlan() = default;
  /// Fails for a schema that is to be enforced whole and cannot be.
  ReplyPlan(const ReplyFormat& format, const Conversation& conversation, Start where);

  Start start = Start::kInText;
  bool has_schema = false;                  ///< The text is then JSON, and no call begins inside it.
  std::vector<std::string> control_tokens;  ///< those that matter, by their plain text
  std::string reasoning_start;
  std::string reasoning_end;
  /// What opens and closes each of harmony's messages. Both are empty for other formats.
  std::string header_end;
  std::string message_end;

  std::vector<Callable> tools;
  /// Every way to begin the first call, and a later one, with the index of each one's tool.
  std::vector<std::string> heads[2];
  std::vector<int> head_tools[2];
  std::vector<std::string> triggers;
  Notation notation;

  Grammar grammar;
  Expression replies = kAnything;  ///< if there are neither tools nor a schema
};

}  // namespace quern
