#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace quern {

/// A regular expression for the usual strings of one of JSON Schema's formats, if it is known.
std::optional<std::string_view> format_pattern(const std::string& format);

}  // namespace quern
