#pragma once

#include "engine/generation/prompt_parts.h"
#include "quern/scheduler.h"
#include "text/reply/reader.h"
#include "text/utf8.h"

namespace quern {

/// Turns a reply's tokens into its parts, for a listener and in a Reply, and looks out for stop strings.
class ReplyStream {
 public:
  /// All must outlive it.
  ReplyStream(const Prompt::Parts& prompt, const std::vector<std::string>& stop_strings, Listener& listener,
              Reply& reply);

  /// For the token that is pushed next.
  void add_scores(TokenScores scores) { scores_.push_back(std::move(scores)); }

  /// Returns false if a stop string has ended the reply.
  bool push(Token token);

  /// Gives out what was held back. Returns as push() does.
  bool finish();

 private:
  void take(Part part, std::string_view piece);
  void give_text(size_t bytes_held_earlier, bool has_ended);

  const Prompt::Parts& prompt_;
  const Tokenizer& tokenizer_;
  const std::vector<std::string>& stop_strings_;
  Listener& listener_;
  Reply& reply_;
  Utf8Stream characters_;
  ReplyReader reader_;
  bool is_first_ = true;
  std::string text_;  ///< that has not been given out
  std::vector<TokenScores> scores_;
};

}  // namespace quern
