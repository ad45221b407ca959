#pragma once

#include "quern/prompt.h"
#include "text/grammar/constraint.h"
#include "text/reply/plan.h"

namespace quern {

struct Prompt::Parts {
  Model model;
  std::vector<Token> tokens;
  int opening_tokens = 0;   ///< at the end, which the next turn's prompt may not have
  bool opens_text = false;  ///< drops the space that SentencePiece puts before a first word
  ReplyPlan plan;
  std::shared_ptr<const SortedTokens> sorted_tokens;  ///< only if the plan constrains the reply
};

}  // namespace quern
