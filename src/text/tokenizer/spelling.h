#pragma once

#include <string>
#include <string_view>

namespace quern {

/// How a vocabulary writes the bytes of its ordinary tokens.
enum class Spelling {
  kByteLevel,      ///< each byte as one visible character
  kSentencePiece,  ///< as they are, but with U+2581 for a space
};

/// Appends the spelling of `bytes` to `spelled`.
void spell(Spelling spelling, std::string_view bytes, std::string& spelled);

/// Appends what `spelled` stands for to `bytes`. Characters outside the spelling's alphabet stand for themselves.
void unspell(Spelling spelling, std::string_view spelled, std::string& bytes);

}  // namespace quern
