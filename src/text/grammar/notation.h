#pragma once

#include "text/grammar/characters.h"

namespace quern {

/// A way to write JSON's values. The first choice in each list is the usual one.
struct Notation {
  /// How an object's members are written: before_key KEY after_key VALUE after_value, with commas between or nothing.
  struct Members {
    std::vector<Quoting> keys;  ///< none for bare keys
    std::string before_key;
    std::string after_key = ":";
    std::string after_value;
    /// Each value then ends with after_value, so that there are no commas or spaces, and a string has no quotes.
    bool are_tagged() const { return !after_value.empty(); }
  };

  std::vector<Quoting> strings;
  Members members;
  Members arguments;  ///< the outermost object's, in a call
  bool has_python_constants = false;

  static Notation json() {
    const Quoting quoted{"\"", "\"", true};
    return {{quoted}, {{quoted}}, {{quoted}}};
  }
};

}  // namespace quern
