#pragma once

#include "text/jinja/value.h"

namespace quern::jinja {

struct Token {
  enum class Kind : uint8_t { kText, kName, kString, kNumber, kSymbol, kEnd };

  Kind kind;
  int line;
  /// A literal's value, or the spelling of anything else. The delimiters of tags are symbols, without their - or +.
  Value value;
};

/// Splits a template into tokens, of which the last is kEnd. Drops comments, and white space as Jinja does with
/// trim_blocks and lstrip_blocks. `line` follows the progress, so that it says where an error is.
std::vector<Token> tokenize(std::string_view source, int& line);

}  // namespace quern::jinja
