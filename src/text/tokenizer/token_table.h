#pragma once

#include <array>

#include "text/tokenizer.h"
#include "text/tokenizer/flat_map.h"
#include "text/tokenizer/spelling.h"

namespace quern {

constexpr Token kNoToken = -1;

enum class Role : uint8_t {
  kNormal,
  kControl,      ///< the unknown token too
  kUserDefined,  ///< cut out of any text before the rest is encoded
  kByte,         ///< written <0xNN>
  kUnused,       ///< padding, which stands for nothing
};

/// A model's tokens: how each is written, what it stands for and what it is for.
class TokenTable {
 public:
  /// `metadata` must outlive the vocabulary.
  TokenTable(const Metadata& metadata, Spelling spelling);

  int size() const { return static_cast<int>(texts_.size()); }

  /// As the file writes it.
  std::string_view text(Token token) const { return texts_[checked(token)]; }
  std::string_view piece(Token token) const;
  Role role(Token token) const { return roles_[checked(token)]; }

  /// The token that is written as `text`, or kNoToken.
  Token find(std::string_view text) const { return token_by_text_.find(text, kNoToken); }

  /// Whether ordinary text may be encoded as `token`, which may be kNoToken.
  bool is_ordinary(Token token) const {
    return token != kNoToken && (roles_[token] == Role::kNormal || roles_[token] == Role::kUserDefined);
  }

  /// Fails if no token stands for this byte alone.
  Token byte_token(uint8_t byte) const;

  std::optional<Token> bos() const { return bos_; }
  std::optional<Token> eos() const { return eos_; }
  bool ends_generation(Token token) const;

 private:
  size_t checked(Token token) const;
  void find_generation_ends(const Metadata& metadata);
  void decode_pieces(Spelling spelling);

  const std::vector<std::string>& texts_;
  std::vector<Role> roles_;
  FlatMap<std::string_view, Token> token_by_text_;
  std::string pieces_;
  std::vector<size_t> piece_starts_;  ///< and the end of the last
  std::array<Token, 256> byte_tokens_;
  std::optional<Token> bos_;
  std::optional<Token> eos_;
  std::vector<Token> generation_ends_;
};

/// Fails unless the array under `key`, which has `length` items, has one for each token.
void expect_one_per_token(std::string_view key, size_t length, size_t token_count);

}  // namespace quern
