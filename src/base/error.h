#pragma once

#include <cerrno>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace quern {

/// A failure that the user can act on. Its message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class Range>
std::string join(const Range& items, const char* separator = ", ") {
  std::ostringstream text;
  const char* before = "";
  for (const auto& item : items) {
    text << before << item;
    before = separator;
  }
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

/// Fails with the system's words for errno appended.
template <class... Parts>
[[noreturn, gnu::cold]] void fail_errno(const Parts&... parts) {
  const std::string cause = std::generic_category().message(errno);
  fail(parts..., ": ", cause);
}

}  // namespace quern
