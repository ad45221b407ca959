#pragma once

#include <string>

#include "text/grammar/grammar.h"

namespace quern {

/// A set of Unicode code points.
class Characters {
 public:
  static constexpr int32_t kLast = 0x10FFFF;
  using Range = std::pair<int32_t, int32_t>;  ///< the first and the last

  Characters(std::vector<Range> ranges = {});
  static Characters all() { return {{{0, kLast}}}; }

  Characters operator~() const;
  Characters operator|(const Characters& other) const;
  Characters operator&(const Characters& other) const { return ~(~*this | ~other); }

  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::vector<Range> ranges_;  ///< ascending, with gaps between them
};

/// How a string is written.
struct Quoting {
  std::string open;
  std::string close;
  /// With JSON's escapes, between quotes of one character. Otherwise it is written as it is, and cannot hold `close`.
  bool has_escapes = false;

  /// One of `characters`, each in one way only.
  Expression character(Grammar& grammar, const Characters& characters) const;
  /// Any one character, in any way.
  Expression any_character(Grammar& grammar) const;
  std::string escaped(std::string_view text) const;
  Expression enclose(Grammar& grammar, Expression content) const;
};

/// The texts of `texts` in which nothing that `unwanted` matches is found.
Expression without(Grammar& grammar, Expression texts, Expression unwanted);

}  // namespace quern
