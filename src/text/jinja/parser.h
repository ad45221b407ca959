#pragma once

#include "text/jinja/syntax.h"

namespace quern::jinja {

/// `line` follows the progress, so that it says where an error is.
std::unique_ptr<const Program> parse(std::string_view source, int& line);

}  // namespace quern::jinja
