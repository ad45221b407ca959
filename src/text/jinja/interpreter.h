#pragma once

#include "text/jinja/syntax.h"

namespace quern::jinja {

/// `line` follows the progress, so that it says where an error is.
std::string render(const Program& program, const Dict& variables, int& line);

}  // namespace quern::jinja
