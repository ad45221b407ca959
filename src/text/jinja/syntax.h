#pragma once

#include <deque>
#include <variant>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

/// The tree of a parsed template. Names are string values. A part that is left out is null or undefined.
namespace quern::jinja {

struct Expression;
struct Statement;
using Expr = const Expression*;
using Statements = std::vector<const Statement*>;

/// Statements whose assignments last only until their end.
struct Block {
  Statements statements;
  Values fresh_names;  ///< undefined until the block sets them, even if the caller passed such a variable
};

struct Argument {
  enum class Kind : uint8_t { kPositional, kKeyword, kSpreadList, kSpreadDict };

  Kind kind;
  Value name;
  Expr value;
};
using ArgumentList = std::vector<Argument>;

struct Literal {
  Value value;
};

struct Variable {
  Value name;
};

struct SequenceDisplay {
  Type type;
  std::vector<Expr> items;
};

struct DictDisplay {
  std::vector<std::pair<Expr, Expr>> entries;
};

struct Unary {
  Value (*apply)(const Value&);
  Expr operand;
};

/// Also `object.name` and `object[key]`.
struct Binary {
  Operator apply;
  Expr left;
  Expr right;
};

/// `a < b <= c`
struct Comparison {
  Expr first;
  std::vector<std::pair<Operator, Expr>> links;
};

/// `or` gives its left side if that is true, `and` if it is false.
struct ShortCircuit {
  bool decisive_truth;
  Expr left;
  Expr right;
};

struct Conditional {
  Expr condition;
  Expr if_true;
  Expr if_false;
};

struct Slice {
  Expr object;
  Expr start;
  Expr stop;
  Expr step;
};

struct Call {
  Expr function;
  ArgumentList arguments;
};

/// A filter or a test. An unknown one is an error only once it is reached.
struct BuiltinCall {
  const char* kind;
  Value name;
  const Builtin* builtin;
  Expr subject;
  ArgumentList arguments;
};

/// Gives the text that its block renders.
struct Capture {
  const Block* block;
};

/// Gives a function that renders its body.
struct Macro {
  struct Parameter {
    Value name;
    Expr fallback;
  };

  std::vector<Parameter> parameters;
  const Block* body;
  /// A macro accepts `caller`, `varargs` and `kwargs` only if its body uses them.
  bool takes_caller;
  bool takes_varargs;
  bool takes_kwargs;
};

struct Expression {
  using Node = std::variant<Literal, Variable, SequenceDisplay, DictDisplay, Unary, Binary, Comparison, ShortCircuit,
                            Conditional, Slice, Call, BuiltinCall, Capture, Macro>;

  int line;
  Node node;
};

/// What is assigned to: `name`, `name.attribute`, or several `parts`.
struct Target {
  Value name;
  Value attribute;
  std::vector<Target> parts;
};

struct Output {
  Expr value;
};

struct Assignment {
  Target target;
  Expr value;
};

struct If {
  std::vector<std::pair<Expr, Statements>> branches;
  Statements otherwise;
};

struct For {
  Target target;
  Expr items;
  Expr condition;
  const Block* body;
  const Block* otherwise;
};

struct With {
  std::vector<Assignment> assignments;
  const Block* body;
};

enum class Jump : uint8_t { kNone, kBreak, kContinue };

struct Statement {
  using Node = std::variant<Output, Assignment, If, For, With, Jump>;

  int line;
  Node node;
};

/// Owns all nodes side by side, so that freeing a tall tree does not recurse.
struct Program {
  std::deque<Expression> expressions;
  std::deque<Statement> statements;
  std::deque<Block> blocks;
  const Block* root = nullptr;
};

}  // namespace quern::jinja
