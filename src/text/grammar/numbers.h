#pragma once

#include <string>

#include "text/grammar/grammar.h"

namespace quern {

/// JSON's numbers. One with a bound or a divisor is written without an exponent.
class Numbers {
 public:
  static constexpr int kMaxDivisor = 1000;

  Numbers(Grammar& grammar, bool are_whole);

  /// `bound` is a decimal without an exponent.
  void keep_above(std::string_view bound, bool or_equal);
  void keep_below(std::string_view bound, bool or_equal);
  /// Only of whole numbers.
  void keep_multiples_of(int divisor);

  Expression expression() const;

 private:
  Expression digits(int least, int most) const;
  Expression greater_digits(std::string_view bound, bool has_its_length) const;
  Expression magnitudes_above(std::string_view bound, bool or_equal) const;
  Expression above(std::string_view bound, bool or_equal) const;

  Grammar& grammar_;
  bool are_whole_;
  Expression magnitudes_;
  Expression all_;
  Expression kept_;
};

}  // namespace quern
