#include "engine/generation/respell.h"

#include <algorithm>

namespace quern {
namespace {

/// Walks through the bytes of some tokens.
struct Spelling {
  std::span<const Token> rest;
  std::string_view bytes;  ///< what is left of the token before `rest`

  /// Whether there are more bytes before the next control token.
  bool refill(const Tokenizer& tokenizer) {
    if (bytes.empty() && !rest.empty() && !tokenizer.is_control(rest.front())) {
      bytes = tokenizer.piece(rest.front());
      rest = rest.subspan(1);
    }
    return !bytes.empty();
  }
};

/// Takes the shortest runs of tokens that spell the same off the front of both, if there are any.
bool skip_same_text(std::span<const Token>& first, std::span<const Token>& second, const Tokenizer& tokenizer) {
  Spelling a{first};
  Spelling b{second};
  while (a.refill(tokenizer) && b.refill(tokenizer)) {
    const size_t size = std::min(a.bytes.size(), b.bytes.size());
    if (a.bytes.substr(0, size) != b.bytes.substr(0, size)) return false;
    a.bytes.remove_prefix(size);
    b.bytes.remove_prefix(size);
    if (a.bytes.empty() && b.bytes.empty()) {
      first = a.rest;
      second = b.rest;
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Token> respell(std::span<const Token> prompt, std::span<const Token> cached, const Tokenizer& tokenizer) {
  std::span<const Token> unused = cached;
  do {
    const auto same = std::ranges::mismatch(prompt, unused).in1 - prompt.begin();
    prompt = prompt.subspan(same);
    unused = unused.subspan(same);
  } while (skip_same_text(prompt, unused, tokenizer));
  std::vector<Token> tokens(cached.begin(), cached.end() - std::ssize(unused));
  tokens.insert(tokens.end(), prompt.begin(), prompt.end());
  return tokens;
}

}  // namespace quern
