#pragma once

#include <compare>

#include "text/jinja/value.h"

/// Python's operators. Integers have 64 bits, and overflow is an error.
namespace quern::jinja {

using Operator = Value (*)(const Value& left, const Value& right);

/// The binary operator that a template writes as `symbol`, such as "+", "<=" or "not in".
Operator find_operator(std::string_view symbol);

bool equal(const Value& left, const Value& right);
std::partial_ordering compare(const Value& left, const Value& right);
bool contains(const Value& container, const Value& item);
Value add(const Value& left, const Value& right);
Value modulo(const Value& left, const Value& right);
Value negate(const Value& value);

}  // namespace quern::jinja
