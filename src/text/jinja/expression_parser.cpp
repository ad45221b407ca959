#include "text/jinja/expression_parser.h"

#include "text/jinja/access.h"

namespace quern::jinja {
namespace {

using Kind = Token::Kind;

Value logical_not(const Value& value) { return !value.truthy(); }
Value unary_plus(const Value& value) { return add(0, value); }

}  // namespace

Expr ExpressionParser::add(Expression::Node node) {
  return &program_.expressions.emplace_back(Expression{tokens_.last_line(), std::move(node)});
}

Expr ExpressionParser::tuple(bool allow_conditional) {
  const auto item = [&] { return allow_conditional ? expression() : disjunction(); };
  std::vector<Expr> items = {item()};
  if (!tokens_.at(",")) return items[0];
  while (tokens_.take_if(",") && !tokens_.at_any({")", "}}", "%}"})) items.push_back(item());
  return add(SequenceDisplay{Type::kTuple, std::move(items)});
}

Expr ExpressionParser::expression() {
  const Nesting nesting(depth_, kMaxSyntaxDepth);
  Expr result = disjunction();
  while (tokens_.take_if("if")) {
    const Expr condition = disjunction();
    result = add(Conditional{condition, result, tokens_.take_if("else") ? expression() : add(Literal{})});
  }
  return result;
}

Expr ExpressionParser::disjunction() {
  Expr result = conjunction();
  while (tokens_.take_if("or")) result = add(ShortCircuit{true, result, conjunction()});
  return result;
}

Expr ExpressionParser::conjunction() {
  Expr result = negation();
  while (tokens_.take_if("and")) result = add(ShortCircuit{false, result, negation()});
  return result;
}

Expr ExpressionParser::negation() {
  if (!tokens_.take_if("not")) return comparison();
  const Nesting nesting(depth_, kMaxSyntaxDepth);
  return add(Unary{logical_not, negation()});
}

Expr ExpressionParser::comparison() {
  Comparison chain{sum()};
  while (const Operator holds = comparison_operator()) chain.links.emplace_back(holds, sum());
  return chain.links.empty() ? chain.first : add(std::move(chain));
}

Operator ExpressionParser::comparison_operator() {
  if (tokens_.at_any({"==", "!=", "<", "<=", ">", ">=", "in"})) return find_operator(tokens_.take().string());
  if (!tokens_.take_if("not")) return nullptr;
  tokens_.expect("in");
  return find_operator("not in");
}

Expr ExpressionParser::sum() { return left_to_right({"+", "-"}, &ExpressionParser::concatenation); }
Expr ExpressionParser::concatenation() { return left_to_right({"~"}, &ExpressionParser::product); }
Expr ExpressionParser::product() { return left_to_right({"*", "/", "//", "%"}, &ExpressionParser::power); }
Expr ExpressionParser::power() { return left_to_right({"**"}, &ExpressionParser::filtered); }

Expr ExpressionParser::left_to_right(std::initializer_list<std::string_view> symbols, Rule side) {
  Expr result = (this->*side)();
  while (tokens_.at_any(symbols)) result = add(Binary{find_operator(tokens_.take().string()), result, (this->*side)()});
  return result;
}

Expr ExpressionParser::filtered() {
  for (Expr result = signed_operand();;) {
    if (tokens_.take_if("|")) {
      result = filter(result);
    } else if (tokens_.take_if("is")) {
      result = tokens_.take_if("not") ? add(Unary{logical_not, test(result)}) : test(result);
    } else if (tokens_.at("(")) {
      result = add(Call{result, arguments()});
    } else {
      return result;
    }
  }
}

Expr ExpressionParser::filter(Expr subject) {
  const Value& name = tokens_.take_name();
  return add(BuiltinCall{"filter", name, find_filter(name.string()), subject, arguments()});
}

Expr ExpressionParser::test(Expr subject) {
  const Value& name = tokens_.take_name();
  const bool has_bare_argument = tokens_.at(Kind::kString) || tokens_.at(Kind::kNumber) || tokens_.at_any({"[", "{"}) ||
                                 (tokens_.at(Kind::kName) && !tokens_.at_any({"else", "or", "and"}));
  const Nesting nesting(depth_, kMaxSyntaxDepth);
  ArgumentList given = arguments();
  if (has_bare_argument) given.push_back({Argument::Kind::kPositional, {}, operand()});
  return add(BuiltinCall{"test", name, find_builtin(tests(), name.string()), subject, std::move(given)});
}

Expr ExpressionParser::signed_operand() {
  if (!tokens_.at_any({"-", "+"})) return operand();
  const Nesting nesting(depth_, kMaxSyntaxDepth);
  return add(Unary{tokens_.take().string() == "-" ? negate : unary_plus, signed_operand()});
}

Expr ExpressionParser::operand() {
  for (Expr result = primary();;) {
    if (tokens_.take_if(".")) {
      result = attribute(result);
    } else if (tokens_.take_if("[")) {
      result = subscript(result);
      tokens_.expect("]");
    } else if (tokens_.at("(")) {
      result = add(Call{result, arguments()});
    } else {
      return result;
    }
  }
}

Expr ExpressionParser::attribute(Expr object) {
  if (tokens_.at(Kind::kNumber)) return add(Binary{get_item, object, primary()});
  return add(Binary{get_attribute, object, add(Literal{tokens_.take_name()})});
}

Expr ExpressionParser::subscript(Expr object) {
  const auto none = [&] { return add(Literal{Value::none()}); };
  const auto bound = [&] { return tokens_.at_any({":", "]"}) ? none() : expression(); };
  const Expr start = tokens_.at(":") ? none() : tuple();
  if (!tokens_.take_if(":")) return add(Binary{get_item, object, start});
  const Expr stop = bound();
  return add(Slice{object, start, stop, tokens_.take_if(":") ? bound() : none()});
}

Expr ExpressionParser::primary() {
  if (tokens_.at(Kind::kName)) return word();
  if (tokens_.at(Kind::kString)) return adjacent_strings();
  if (tokens_.at(Kind::kNumber)) return add(Literal{tokens_.take()});
  if (tokens_.take_if("[")) return list();
  if (tokens_.take_if("{")) return dict();
  if (!tokens_.take_if("(")) tokens_.fail_expected("an expression");
  const Expr inner = tokens_.at(")") ? add(SequenceDisplay{Type::kTuple}) : tuple();
  tokens_.expect(")");
  return inner;
}

Expr ExpressionParser::word() {
  if (tokens_.take_if("true") || tokens_.take_if("True")) return add(Literal{true});
  if (tokens_.take_if("false") || tokens_.take_if("False")) return add(Literal{false});
  if (tokens_.take_if("none") || tokens_.take_if("None")) return add(Literal{Value::none()});
  const Value& name = tokens_.take();
  names_.mention(name);
  return add(Variable{name});
}

Expr ExpressionParser::adjacent_strings() {
  std::string text;
  while (tokens_.at(Kind::kString)) text += tokens_.take().string();
  return add(Literal{std::move(text)});
}

Expr ExpressionParser::list() {
  SequenceDisplay display{Type::kList};
  tokens_.take_list("]", [&] { display.items.push_back(expression()); });
  return add(std::move(display));
}

Expr ExpressionParser::dict() {
  DictDisplay display;
  tokens_.take_list("}", [&] {
    const Expr key = expression();
    tokens_.expect(":");
    display.entries.emplace_back(key, expression());
  });
  return add(std::move(display));
}

ArgumentList ExpressionParser::arguments() {
  ArgumentList result;
  if (!tokens_.take_if("(")) return result;
  tokens_.take_list(")", [&] {
    const Argument next = argument();
    if (next.kind == Argument::Kind::kPositional && !result.empty() && result.back().kind != next.kind)
      fail("positional arguments must come first");
    result.push_back(next);
  });
  return result;
}

Argument ExpressionParser::argument() {
  if (tokens_.take_if("*")) return {Argument::Kind::kSpreadList, {}, expression()};
  if (tokens_.take_if("**")) return {Argument::Kind::kSpreadDict, {}, expression()};
  if (!tokens_.at("=", 1)) return {Argument::Kind::kPositional, {}, expression()};
  const Value& name = tokens_.take_name();
  tokens_.expect("=");
  return {Argument::Kind::kKeyword, name, expression()};
}

}  // namespace quern::jinja
