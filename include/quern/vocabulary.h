#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quern {

using Token = int32_t;
class Tokenizer;

struct TokenizeOptions {
  bool add_special = true;    ///< BOS and EOS, where the file asks for them
  bool parse_special = true;  ///< control tokens' text becomes those tokens
};

/// A GGUF file's tokenizer. Copies are cheap, and threads may share one.
class Vocabulary {
 public:
  /// Reads no tensors, so the file's family and weight types need not be supported.
  explicit Vocabulary(const std::filesystem::path& path);

  int size() const;
  std::vector<Token> tokenize(std::string_view text, const TokenizeOptions& options = {}) const;

  /// The bytes that `token` stands for, which may be part of a character.
  std::string_view piece(Token token) const;

  /// The tokens' pieces as well-formed UTF-8, in which other bytes become U+FFFD.
  std::string text(std::span<const Token> tokens) const;

  std::optional<Token> bos() const;
  std::optional<Token> eos() const;

 private:
  friend class Model;
  explicit Vocabulary(std::shared_ptr<const Tokenizer> tokenizer) : tokenizer_(std::move(tokenizer)) {}

  std::shared_ptr<const Tokenizer> tokenizer_;
};

}  // namespace quern
