#pragma once

#include <span>

#include "text/grammar/grammar.h"
#include "text/tokenizer.h"

namespace quern {

/// In a grammar, and for a ReplyReader, a control token is this byte followed by its text. UTF-8 has no such byte.
constexpr char kControlMark = '\xFF';

/// A vocabulary's tokens as a grammar sees them, sorted so that neighbours share their first bytes' matching.
class SortedTokens {
 public:
  explicit SortedTokens(const Tokenizer& tokenizer);

 private:
  friend class Constraint;

  struct Entry {
    Token token;
    int shared_bytes;  ///< with the entry before
  };

  const Tokenizer& tokenizer_;
  std::vector<std::string> spellings_;  ///< empty for a token that no grammar matches
  std::vector<Entry> entries_;
  std::vector<Token> ends_;
};

/// Keeps a growing text to the beginnings of a grammar's matches, and lets it end only as a whole one.
class Constraint {
 public:
  /// `tokens` must outlive it.
  Constraint(Grammar grammar, Expression start, const SortedTokens& tokens)
      : grammar_(std::move(grammar)), state_(start), tokens_(tokens) {}

  /// Adds the token to the text if it may come next, and returns whether so.
  bool accept(Token token);

  /// Makes the logits of the tokens that may not come next minus infinity.
  void mask(std::span<float> logits);

 private:
  Grammar grammar_;
  Expression state_;
  const SortedTokens& tokens_;
  std::vector<bool> allowed_;
  Expression allowed_in_ = kNothing;
};

}  // namespace quern
