#pragma once

#include <optional>

#include "text/grammar/characters.h"

namespace quern {

/// The contents of the strings in which an ECMAScript regular expression finds a match. There is none if the pattern is
/// malformed, or has a lookaround, a back reference, a word boundary, a property class or an anchor within a group.
std::optional<Expression> compile_regex(Grammar& grammar, std::string_view pattern, const Quoting& quoting);

}  // namespace quern
