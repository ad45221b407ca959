#pragma once

#include <algorithm>

#include "text/jinja/lexer.h"

namespace quern::jinja {

/// Steps through a template's tokens. A `spelling` matches a name or a symbol, never a literal.
class TokenReader {
 public:
  /// `line` follows the progress, so that it says where an error is.
  TokenReader(std::string_view source, int& line) : tokens_(tokenize(source, line)), line_(line) {}

  int last_line() const { return line_; }
  int next_line() const { return peek().line; }
  bool at(Token::Kind kind) const { return peek().kind == kind; }

  bool at(std::string_view spelling, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) && token.value.string() == spelling;
  }

  bool at_any(std::initializer_list<std::string_view> spellings, size_t ahead = 0) const {
    return std::ranges::any_of(spellings, [&](std::string_view spelling) { return at(spelling, ahead); });
  }

  const Value& take() {
    const Token& token = peek();
    line_ = token.line;
    ++position_;
    return token.value;
  }

  bool take_if(std::string_view spelling) {
    const bool found = at(spelling);
    if (found) take();
    return found;
  }

  const Value& take_name() {
    if (!at(Token::Kind::kName)) fail_expected("a name");
    return take();
  }

  void expect(std::string_view spelling) {
    if (!take_if(spelling)) fail_expected(concat("'", spelling, "'"));
  }

  /// Calls `take_item` for each item of a list with commas, and takes the `closing` symbol after it.
  template <class TakeItem>
  void take_list(std::string_view closing, const TakeItem& take_item) {
    while (!take_if(closing)) {
      take_item();
      if (!take_if(",")) return expect(closing);
    }
  }

  [[noreturn]] void fail_expected(std::string_view what) {
    if (at(Token::Kind::kEnd)) {
      take();
      fail("expected ", what, ", but the template ends");
    }
    const Value& found = take();
    fail("expected ", what, ", but got ", found.is_string() ? concat("'", found.string(), "'") : "a number");
  }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }

  const std::vector<Token> tokens_;
  size_t position_ = 0;
  int& line_;
};

}  // namespace quern::jinja
