#include "text/reply/scanning.h"

#include <algorithm>

namespace quern {

Scanned take_until(std::string_view& text, std::span<const std::string> markers) {
  size_t safe = text.size();
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    for (const std::string& marker : markers) {
      if (marker.empty() || marker.front() != rest.front()) continue;
      if (rest.starts_with(marker)) {
        const Scanned found{text.substr(0, at), static_cast<int>(&marker - markers.data())};
        text = rest.substr(marker.size());
        return found;
      }
      if (marker.starts_with(rest)) safe = std::min(safe, at);
    }
  }
  const Scanned none{text.substr(0, safe)};
  text.remove_prefix(safe);
  return none;
}

}  // namespace quern
