#pragma once

#include "text/jinja/name_tracker.h"
#include "text/jinja/syntax.h"
#include "text/jinja/token_reader.h"

namespace quern::jinja {

/// Parses expressions into `program`. The methods run from the loosest binding to the tightest.
class ExpressionParser {
 public:
  ExpressionParser(TokenReader& tokens, NameTracker& names, Program& program)
      : tokens_(tokens), names_(names), program_(program) {}

  Expr add(Expression::Node node);

  /// One expression, or a tuple of several. Without `allow_conditional`, an `if` ends it.
  Expr tuple(bool allow_conditional = true);
  Expr expression();
  /// A filter's name and arguments.
  Expr filter(Expr subject);

 private:
  using Rule = Expr (ExpressionParser::*)();

  Expr disjunction();
  Expr conjunction();
  Expr negation();
  Expr comparison();
  Expr sum();
  Expr concatenation();
  Expr product();
  Expr power();
  Expr filtered();
  Expr signed_operand();
  Expr operand();
  Expr primary();

  Expr left_to_right(std::initializer_list<std::string_view> symbols, Rule side);
  Operator comparison_operator();
  Expr test(Expr subject);
  Expr attribute(Expr object);
  Expr subscript(Expr object);
  Expr word();
  Expr adjacent_strings();
  Expr list();
  Expr dict();
  /// Empty unless a parenthesis is next.
  ArgumentList arguments();
  Argument argument();

  TokenReader& tokens_;
  NameTracker& names_;
  Program& program_;
  int depth_ = 0;
};

}  // namespace quern::jinja
