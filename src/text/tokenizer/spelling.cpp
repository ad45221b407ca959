#include "text/tokenizer/spelling.h"

#include <array>
#include <cstdint>

namespace quern {
namespace {

constexpr std::string_view kSpaceSign = "\u2581";

/// GPT-2's alphabet: a byte that is visible in Latin-1 is that character, and the others take U+0100 onwards.
struct Alphabet {
  constexpr Alphabet() {
    byte_of.fill(-1);
    int spare = 0x100;
    for (int byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      code_of[byte] = visible ? byte : spare++;
      byte_of[code_of[byte]] = byte;
    }
  }

  std::array<int16_t, 256> code_of{};
  std::array<int16_t, 0x800> byte_of{};  ///< for every code point of up to two bytes; -1 outside the alphabet
};

constexpr Alphabet kAlphabet;

/// The byte whose two-byte spelling `spelled` begins with, or -1.
int leading_respelled_byte(Spelling spelling, std::string_view spelled) {
  if (spelling != Spelling::kByteLevel || spelled.size() < 2) return -1;
  if ((spelled[0] & 0xE0) != 0xC0 || (spelled[1] & 0xC0) != 0x80) return -1;
  return kAlphabet.byte_of[(spelled[0] & 0x1F) << 6 | (spelled[1] & 0x3F)];
}

}  // namespace

void spell(Spelling spelling, std::string_view bytes, std::string& spelled) {
  for (const char byte : bytes) {
    const int code = kAlphabet.code_of[static_cast<uint8_t>(byte)];
    if (spelling == Spelling::kByteLevel && code >= 0x80) {
      spelled += static_cast<char>(0xC0 | code >> 6);
      spelled += static_cast<char>(0x80 | (code & 0x3F));
    } else if (byte == ' ') {
      spelled += kSpaceSign;
    } else {
      spelled += byte;
    }
  }
}

void unspell(Spelling spelling, std::string_view spelled, std::string& bytes) {
  while (!spelled.empty()) {
    if (const int byte = leading_respelled_byte(spelling, spelled); byte >= 0) {
      bytes += static_cast<char>(byte);
      spelled.remove_prefix(2);
    } else if (spelling == Spelling::kSentencePiece && spelled.starts_with(kSpaceSign)) {
      bytes += ' ';
      spelled.remove_prefix(kSpaceSign.size());
    } else {
      bytes += spelled.front();
      spelled.remove_prefix(1);
    }
  }
}

}  // namespace quern
