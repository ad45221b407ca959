#include "quern/vocabulary.h"

#include "files/gguf.h"
#include "text/tokenizer.h"
#include "text/utf8.h"

namespace quern {

Vocabulary::Vocabulary(const std::filesystem::path& path) {
  struct Loaded {
    explicit Loaded(const std::filesystem::path& from)
        : file(from, Gguf::Content::kMetadataOnly), tokenizer(file.metadata()) {}

    Gguf file;
    Tokenizer tokenizer;
  };
  const auto loaded = std::make_shared<Loaded>(path);
  tokenizer_ = {loaded, &loaded->tokenizer};
}

int Vocabulary::size() const { return tokenizer_->size(); }

std::vector<Token> Vocabulary::tokenize(std::string_view text, const TokenizeOptions& options) const {
  return tokenizer_->encode(text, {.add_special = options.add_special, .parse_special = options.parse_special});
}

std::string_view Vocabulary::piece(Token token) const { return tokenizer_->piece(token); }

std::string Vocabulary::text(std::span<const Token> tokens) const {
  Utf8Stream characters;
  std::string text;
  for (const Token token : tokens) text += characters.push(piece(token));
  return text += characters.finish();
}

std::optional<Token> Vocabulary::bos() const { return tokenizer_->bos(); }
std::optional<Token> Vocabulary::eos() const { return tokenizer_->eos(); }

}  // namespace quern
