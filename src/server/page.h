#pragma once

#include <string_view>

namespace quern::server {

/// A file of page/, or marked.min.js, as the build embeds it. Empty if there is no such file.
std::string_view page_file(std::string_view name);

}  // namespace quern::server
