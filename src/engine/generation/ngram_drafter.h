#pragma once

#include <array>
#include <span>
#include <vector>

#include "quern/vocabulary.h"

namespace quern {

/// Guesses that a text goes on as it did after the earlier place that ends most like it.
///
/// Every guess is compared with what comes, whether or not it was drafted. So it learns at no cost how far to trust a
/// match of each length, and drafts nothing while they miss.
class NgramDrafter {
 public:
  /// For texts of up to `context` tokens, within which it allocates nothing more.
  explicit NgramDrafter(int context);

  /// Adds to `draft` up to `most` tokens, as long as the chance that all are right is above `least_chance`.
  /// `text` has only grown since the last call.
  void guess(std::span<const Token> text, int most, float least_chance, std::vector<Token>& draft);

 private:
  static constexpr int kNone = -1;

  void take_in(std::span<const Token> text, bool guesses);
  float& hit_rate(int match_length);

  int known_ = 0;
  std::vector<int> latest_;   ///< by the hash of two tokens, the last position that followed them
  std::vector<int> earlier_;  ///< by position, the one before it with that hash
  int source_ = kNone;        ///< the position of the guess for the next token
  int match_length_ = 0;
  /// For matches of 2, 3, 4 to 5, 6 to 9, 10 to 17 and more tokens.
  std::array<float, 6> hit_rates_{0.15F, 0.25F, 0.4F, 0.6F, 0.8F, 0.9F};
};

}  // namespace quern
