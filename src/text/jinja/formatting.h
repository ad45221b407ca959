#pragma once

#include "text/jinja/value.h"

namespace quern::jinja {

/// Python's `pattern % values`, with the conversions s, r, d, i, f, e and g.
Value format_percent(const Value& pattern, const Value& values);

/// Python's `pattern.format(...)`, with fields such as {}, {0}, {name}, {!r}, {:03d} and {:.2f}.
Value format_braces(const Value& pattern, const Arguments& arguments);

/// Cuts off the fraction, as Python's int() does.
int64_t truncate_to_integer(const Value& number);

/// Rounds the decimal digits correctly, as Python's round() does.
double round_decimal(double number, int64_t decimals);

}  // namespace quern::jinja
