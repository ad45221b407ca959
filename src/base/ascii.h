#pragma once

#include <string>
#include <string_view>

// For names that are compared without regard to case. Bytes outside ASCII stay as they are, whatever the locale.

namespace quern {

inline std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) letter -= letter >= 'a' && letter <= 'z' ? 'a' - 'A' : 0;
  return upper;
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return lower;
}

}  // namespace quern
