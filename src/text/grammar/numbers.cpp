#include "text/grammar/numbers.h"

namespace quern {
namespace {

/// Before the point, and after it. A model could otherwise write digits for ever.
constexpr int kMaxDigits = 19;

bool is_zero(std::string_view decimal) { return decimal.find_first_of("123456789") == std::string_view::npos; }

}  // namespace

Numbers::Numbers(Grammar& grammar, bool are_whole) : grammar_(grammar), are_whole_(are_whole) {
  const Expression whole = grammar.either(
      {grammar.literal("0"), grammar.sequence({grammar.byte_range('1', '9'), digits(0, kMaxDigits - 1)})});
  const Expression fraction = grammar.optional(grammar.sequence({grammar.literal("."), digits(1, kMaxDigits)}));
  magnitudes_ = are_whole ? whole : grammar.sequence({whole, fraction});
  kept_ = all_ = grammar.either({magnitudes_, grammar.sequence({grammar.literal("-"), magnitudes_above("0", false)})});
}

void Numbers::keep_above(std::string_view bound, bool or_equal) {
  kept_ = grammar_.both(kept_, above(bound, or_equal));
}

void Numbers::keep_below(std::string_view bound, bool or_equal) {
  kept_ = grammar_.except(kept_, above(bound, !or_equal));
}

/// There is a rule for each remainder of the digits so far.
void Numbers::keep_multiples_of(int divisor) {
  std::vector<Expression> rules(divisor);
  for (Expression& rule : rules) rule = grammar_.rule();
  for (int remainder = 0; remainder < divisor; ++remainder) {
    std::vector<Expression> options;
    for (int digit = 0; digit < 10; ++digit) {
      const int next = (10 * remainder + digit) % divisor;
      options.push_back(grammar_.sequence(
          {grammar_.byte_range('0' + digit, '0' + digit), next == 0 ? grammar_.optional(rules[0]) : rules[next]}));
    }
    grammar_.define(rules[remainder], grammar_.either(std::move(options)));
  }
  kept_ = grammar_.both(kept_, grammar_.sequence({grammar_.optional(grammar_.literal("-")), rules[0]}));
}

Expression Numbers::expression() const {
  if (are_whole_ || kept_ != all_) return kept_;
  const Expression exponent =
      grammar_.sequence({grammar_.either({grammar_.literal("e"), grammar_.literal("E")}),
                         grammar_.either({kEmptyText, grammar_.literal("+"), grammar_.literal("-")}), digits(1, 2)});
  return grammar_.sequence({all_, grammar_.optional(exponent)});
}

Expression Numbers::digits(int least, int most) const {
  return grammar_.repeat(grammar_.byte_range('0', '9'), least, most);
}

/// Digits that are greater than `bound` where they first differ. A fraction may go on for longer, or not as long.
Expression Numbers::greater_digits(std::string_view bound, bool has_its_length) const {
  const Expression any = digits(0, Grammar::kUnbounded);
  Expression rest = has_its_length ? kNothing : grammar_.sequence({any, grammar_.byte_range('1', '9'), any});
  for (int left = 0; left < std::ssize(bound); ++left) {
    const char digit = bound[bound.size() - 1 - left];
    rest = grammar_.either(
        {grammar_.sequence({grammar_.byte_range(digit, digit), rest}),
         grammar_.sequence({grammar_.byte_range(digit + 1, '9'), has_its_length ? digits(left, left) : any})});
  }
  return rest;
}

Expression Numbers::magnitudes_above(std::string_view bound, bool or_equal) const {
  const std::string_view whole = bound.substr(0, bound.find('.'));
  std::string_view fraction = bound.substr(std::min(whole.size() + 1, bound.size()));
  fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  const Expression point = grammar_.literal(".");
  const Expression any_fraction = grammar_.optional(grammar_.sequence({point, kAnything}));
  const Expression greater_whole =
      grammar_.either({digits(static_cast<int>(whole.size()) + 1, Grammar::kUnbounded), greater_digits(whole, true)});
  Expression rest = grammar_.sequence({point, greater_digits(fraction, false)});
  if (or_equal) {
    const Expression same =
        grammar_.sequence({point, grammar_.literal(fraction), grammar_.repeat(grammar_.literal("0"))});
    rest = grammar_.either({rest, same, fraction.empty() ? kEmptyText : kNothing});
  }
  return grammar_.both(magnitudes_, grammar_.either({grammar_.sequence({greater_whole, any_fraction}),
                                                     grammar_.sequence({grammar_.literal(whole), rest})}));
}

Expression Numbers::above(std::string_view bound, bool or_equal) const {
  if (is_zero(bound)) bound = "0";
  if (!bound.starts_with('-')) return magnitudes_above(bound, or_equal);
  return grammar_.except(all_,
                         grammar_.sequence({grammar_.literal("-"), magnitudes_above(bound.substr(1), !or_equal)}));
}

}  // namespace quern
