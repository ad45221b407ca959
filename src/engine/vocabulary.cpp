#include "quern/vocabulary.h"

#include "files/gguf.h"
#include "text/tokenizer.h"

namespace quern {

struct Vocabulary::Parts {
  explicit Parts(const std::filesystem::path& path)
      : file(path, Gguf::Content::kMetadataOnly), tokenizer(file.metadata()) {}

  Gguf file;
  Tokenizer tokenizer;
};

Vocabulary::Vocabulary(const std::filesystem::path& path) : parts_(std::make_shared<Parts>(path)) {}

int Vocabulary::size() const { return parts_->tokenizer.size(); }

std::vector<Token> Vocabulary::tokenize(std::string_view text, const TokenizeOptions& options) const {
  return parts_->tokenizer.encode(text, {.add_special = options.add_special, .parse_special = options.parse_special});
}

std::string_view Vocabulary::piece(Token token) const { return parts_->tokenizer.piece(token); }

}  // namespace quern
