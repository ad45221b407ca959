#pragma once

#include <bitset>

#include "text/tokenizer/token_table.h"

namespace quern {

/// Finds the text of control and user-defined tokens. The leftmost wins, and there the longest.
class SpecialTokens {
 public:
  struct Segment {
    std::string_view ordinary;  ///< may be empty
    Token special;              ///< follows the ordinary text; kNoToken at the end
  };

  SpecialTokens(const Metadata& metadata, const TokenTable& vocabulary);

  /// Control tokens count only with `parse_control`, and not where one of the ascending positions in `marks` is inside
  /// them or ends their first character.
  std::vector<Segment> split(std::string_view text, bool parse_control, const std::vector<size_t>& marks) const;

  /// Puts a mark after the first character of each control token's text, and after each |, since a template may put
  /// the angle brackets around it. unshield() undoes it.
  std::string shield(std::string_view text) const;

 private:
  /// Of a trie whose root is node 0.
  struct Node {
    Token token = kNoToken;
    bool is_control = false;
    bool is_markup = false;  ///< such as Gemma 4's <|tool_call>, which files keep as user-defined, and is shielded too
    bool strips_following_space = false;
  };

  struct Match {
    Node node;
    size_t length = 0;
  };

  struct Matches {
    Match control;
    Match user_defined;
  };

  Matches longest_at_start(std::string_view text) const;

  std::bitset<256> first_bytes_;
  std::vector<Node> nodes_{1};
  FlatMap<uint64_t, int32_t> child_by_node_and_byte_;
};

struct Unshielded {
  std::string text;
  std::vector<size_t> marks;  ///< where in `text` they stood
};

Unshielded unshield(std::string_view shielded);

}  // namespace quern
