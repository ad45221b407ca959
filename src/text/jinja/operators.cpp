#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace quern::jinja {
namespace {

[[noreturn]] void fail_operands(const char* verb, const Value& left, const Value& right) {
  for (const Value* operand : {&left, &right}) {
    if (!operand->is_defined()) operand->fail_expected(concat("a value to ", verb));
  }
  fail("cannot ", verb, " ", left.type_name(), " and ", right.type_name());
}

/// Whether arithmetic on two numbers gives a float.
bool gives_float(const char* verb, const Value& left, const Value& right) {
  if (!left.is_number() || !right.is_number()) fail_operands(verb, left, right);
  return left.is(Type::kFloat) || right.is(Type::kFloat);
}

bool is_list_or_tuple(const Value& value) { return value.is(Type::kList) || value.is(Type::kTuple); }

void check_overflow(bool overflowed) {
  if (overflowed) fail("an integer does not fit in 64 bits");
}

void check_divisor(const Value& divisor) {
  if (!divisor.truthy()) fail("division by zero");
}

Value subtract(const Value& left, const Value& right) {
  if (gives_float("subtract", left, right)) return left.number() - right.number();
  int64_t difference = 0;
  check_overflow(__builtin_sub_overflow(left.integer(), right.integer(), &difference));
  return difference;
}

Value repeat(const Value& sequence, int64_t times) {
  if (sequence.is_string()) return {Text().repeat(sequence.string(), times).take(), sequence.type()};
  Values items;
  for (int64_t i = 0; i < times && sequence.truthy() && items.size() <= kMaxItems; ++i)
    items.insert(items.end(), sequence.begin(), sequence.end());
  Budget::spend(items.size() * 2 * kStepWork);
  return {std::move(items), sequence.type()};
}

Value multiply(const Value& left, const Value& right) {
  if (left.is_string() || is_list_or_tuple(left)) return repeat(left, right.integer());
  if (right.is_string() || is_list_or_tuple(right)) return repeat(right, left.integer());
  if (gives_float("multiply", left, right)) return left.number() * right.number();
  int64_t product = 0;
  check_overflow(__builtin_mul_overflow(left.integer(), right.integer(), &product));
  return product;
}

Value divide(const Value& left, const Value& right) {
  gives_float("divide", left, right);
  check_divisor(right);
  return left.number() / right.number();
}

/// The remainder that has the divisor's sign, from the one that has the dividend's.
template <class Number>
Number floored(Number remainder, Number divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

Value floor_divide(const Value& left, const Value& right) {
  if (gives_float("divide", left, right))
    return std::round((left.number() - modulo(left, right).number()) / right.number());
  check_divisor(right);
  if (right.integer() == -1) return negate(left);
  const int64_t remainder = left.integer() % right.integer();
  return left.integer() / right.integer() - (floored(remainder, right.integer()) != remainder);
}

Value power(const Value& base, const Value& exponent) {
  Budget::spend(kAllocationWork);
  if (gives_float("exponentiate", base, exponent) || exponent.integer() < 0) {
    const double result = std::pow(base.number(), exponent.number());
    if (!std::isfinite(result)) fail("a power is not a finite real number");
    return result;
  }
  Value result = 1;
  Value square = base;
  for (int64_t bits = exponent.integer(); bits != 0; bits >>= 1) {
    Budget::spend(4 * kStepWork);
    if (bits & 1) result = multiply(result, square);
    if (bits > 1) square = multiply(square, square);
  }
  return result;
}

Value concatenate(const Value& left, const Value& right) {
  return to_string(left).followed_by(to_string(right).string());
}

bool equal_dicts(const Dict& left, const Dict& right) {
  return left.entries().size() == right.entries().size() && std::ranges::all_of(left.entries(), [&](const auto& entry) {
           const Value* other = right.find(entry.first);
           return other && equal(entry.second, *other);
         });
}

}  // namespace

bool equal(const Value& left, const Value& right) {
  Budget::spend(kStepWork / 2);
  if (left.is_string() && right.is_string()) {
    const std::string_view text = left.string();
    if (text.size() != right.string().size()) return false;
    Budget::spend(kStepWork / 2 + text.size() / kBytesCopiedPerWork);
    return text == right.string();
  }
  if (left.is_number() && right.is_number()) return left.is_same(right) || std::is_eq(compare(left, right));
  if (left.type() != right.type()) return false;
  if (!left.is_defined() || left.is_same(right)) return true;
  if (left.is(Type::kView)) fail_operands("compare", left, right);
  if (left.is_indexable()) return std::ranges::equal(left.items(), right.items(), equal);
  return left.is(Type::kDict) && equal_dicts(left.dict(), right.dict());
}

std::partial_ordering compare(const Value& left, const Value& right) {
  Budget::spend(kStepWork / 2);
  if (left.is_integer() && right.is_integer()) return left.integer() <=> right.integer();
  if (left.is_number() && right.is_number()) return left.number() <=> right.number();
  if (left.is_string() && right.is_string()) {
    Budget::spend(std::min(left.string().size(), right.string().size()) / kBytesCopiedPerWork);
    return left.string() <=> right.string();
  }
  if (!is_list_or_tuple(left) || left.type() != right.type()) fail_operands("compare", left, right);
  const auto [in_left, in_right] = std::ranges::mismatch(left.items(), right.items(), equal);
  if (in_left == left.end() || in_right == right.end()) return left.length() <=> right.length();
  return compare(*in_left, *in_right);
}

bool contains(const Value& container, const Value& item) {
  if (container.is_string()) return find(container.string(), item.string()) != std::string_view::npos;
  if (container.is(Type::kDict)) return container.dict().find(item) != nullptr;
  const Value candidates = container.iterate();
  return std::ranges::any_of(candidates.items(), [&](const Value& candidate) { return equal(candidate, item); });
}

Value add(const Value& left, const Value& right) {
  if (left.is(Type::kString) && right.is(Type::kString)) return concatenate(left, right);
  if (left.is_string() && right.is_string())
    return {std::string(concatenate(escape_html(left), escape_html(right)).string()), Type::kMarkup};
  if (is_list_or_tuple(left) && left.type() == right.type()) {
    Values items;
    items.reserve(left.length() + right.length());
    for (const Value* part : {&left, &right}) items.insert(items.end(), part->begin(), part->end());
    return {std::move(items), left.type()};
  }
  if (gives_float("add", left, right)) return left.number() + right.number();
  int64_t sum = 0;
  check_overflow(__builtin_add_overflow(left.integer(), right.integer(), &sum));
  return sum;
}

Value modulo(const Value& left, const Value& right) {
  if (left.is_string()) return format_percent(left, right);
  const bool is_float = gives_float("divide", left, right);
  check_divisor(right);
  if (!is_float) return right.integer() == -1 ? 0 : floored(left.integer() % right.integer(), right.integer());
  Budget::spend(100 * kAllocationWork);  // fmod is this slow for distant exponents
  const double remainder = floored(std::fmod(left.number(), right.number()), right.number());
  return std::copysign(remainder, right.number());
}

Value negate(const Value& value) { return value.is(Type::kFloat) ? Value(-value.number()) : subtract(0, value); }

Operator find_operator(std::string_view symbol) {
  using Operand = const Value&;
  static const std::map<std::string_view, Operator> kOperators = {
      {"+", add},
      {"-", subtract},
      {"*", multiply},
      {"/", divide},
      {"//", floor_divide},
      {"%", modulo},
      {"**", power},
      {"~", concatenate},
      {"==", [](Operand left, Operand right) -> Value { return equal(left, right); }},
      {"!=", [](Operand left, Operand right) -> Value { return !equal(left, right); }},
      {"<", [](Operand left, Operand right) -> Value { return std::is_lt(compare(left, right)); }},
      {"<=", [](Operand left, Operand right) -> Value { return std::is_lteq(compare(left, right)); }},
      {">", [](Operand left, Operand right) -> Value { return std::is_gt(compare(left, right)); }},
      {">=", [](Operand left, Operand right) -> Value { return std::is_gteq(compare(left, right)); }},
      {"in", [](Operand left, Operand right) -> Value { return contains(right, left); }},
      {"not in", [](Operand left, Operand right) -> Value { return !contains(right, left); }},
  };
  return kOperators.at(symbol);
}

}  // namespace quern::jinja
