#pragma once

#include "text/tokenizer.h"

namespace quern {

/// Encodes the ordinary text between special tokens.
class Encoder {
 public:
  virtual ~Encoder() = default;

  /// Appends to `tokens`, and never a control token.
  virtual void encode(std::string_view text, std::vector<Token>& tokens) const = 0;

  /// For files that do not say.
  virtual bool adds_bos_by_default() const = 0;
  virtual bool adds_space_prefix() const = 0;
};

}  // namespace quern
