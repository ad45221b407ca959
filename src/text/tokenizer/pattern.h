#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace quern {

/// A compiled regular expression over Unicode characters. Threads may share it.
class Pattern {
 public:
  /// `expression` must not match empty text.
  explicit Pattern(const std::string& expression);

  /// Cuts each of `texts`, which must be well-formed UTF-8, into the matches and what lies between them.
  std::vector<std::string_view> split(const std::vector<std::string_view>& texts) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace quern
