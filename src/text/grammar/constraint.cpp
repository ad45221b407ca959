#include "text/grammar/constraint.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace quern {

SortedTokens::SortedTokens(const Tokenizer& tokenizer) : tokenizer_(tokenizer), spellings_(tokenizer.size()) {
  for (Token token = 0; token < tokenizer.size(); ++token) {
    const std::string_view piece = tokenizer.piece(token);
    if (tokenizer.ends_generation(token)) {
      ends_.push_back(token);
    } else if (!piece.empty() && !piece.contains(kControlMark)) {
      spellings_[token] = std::string(tokenizer.is_control(token) ? 1 : 0, kControlMark).append(piece);
      entries_.push_back({token});
    }
  }
  std::ranges::sort(entries_, {}, [&](const Entry& entry) -> const std::string& { return spellings_[entry.token]; });
  for (size_t i = 1; i < entries_.size(); ++i) {
    const std::string& own = spellings_[entries_[i].token];
    entries_[i].shared_bytes = std::ranges::mismatch(own, spellings_[entries_[i - 1].token]).in1 - own.begin();
  }
}

bool Constraint::accept(Token token) {
  if (tokens_.tokenizer_.ends_generation(token)) return grammar_.may_end(state_);
  grammar_.allow_more_work();
  const std::string& spelling = tokens_.spellings_[token];
  const Expression next = spelling.empty() ? kNothing : grammar_.after(state_, spelling);
  if (next != kNothing) state_ = next;
  return next != kNothing;
}

void Constraint::mask(std::span<float> logits) {
  if (std::exchange(allowed_in_, state_) != state_) {
    grammar_.allow_more_work();
    allowed_.assign(logits.size(), false);
    for (const Token token : tokens_.ends_) allowed_[token] = grammar_.may_end(state_);
    // The states after each byte of the latest token, up to the first that failed.
    std::vector<Expression> states{state_};
    for (const auto& [token, shared_bytes] : tokens_.entries_) {
      if (std::ssize(states) > shared_bytes) states.resize(shared_bytes + 1);
      const std::string& spelling = tokens_.spellings_[token];
      while (states.back() != kNothing && states.size() <= spelling.size())
        states.push_back(grammar_.after(states.back(), static_cast<uint8_t>(spelling[states.size() - 1])));
      allowed_[token] = states.back() != kNothing;
    }
  }
  for (size_t token = 0; token < logits.size(); ++token)
    logits[token] = allowed_[token] ? logits[token] : -std::numeric_limits<float>::infinity();
}

}  // namespace quern
