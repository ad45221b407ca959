#pragma once

#include <span>
#include <string>
#include <string_view>

namespace quern {

struct Scanned {
  static constexpr int kNone = -1;

  std::string_view before;  ///< text that is certainly no part of a marker
  int marker = kNone;       ///< the index of the one that follows it
};

/// For text that is still arriving: takes all up to the end of the first whole marker off `text`. If there is none, it
/// takes all but an end that may be the beginning of one.
Scanned take_until(std::string_view& text, std::span<const std::string> markers);

inline Scanned take_until(std::string_view& text, const std::string& marker) { return take_until(text, {&marker, 1}); }

}  // namespace quern
