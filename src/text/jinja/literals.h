#pragma once

#include "text/jinja/value.h"

namespace quern::jinja {

/// Removes a number from `source`, which starts with a digit.
Value pop_number_literal(std::string_view& source, bool may_be_float);

/// Removes a string from `source`, which starts with a quote, and resolves Python's escapes in it.
Value pop_string_literal(std::string_view& source);

}  // namespace quern::jinja
