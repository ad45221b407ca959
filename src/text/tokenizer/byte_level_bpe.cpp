#include "text/tokenizer/byte_level_bpe.h"

#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace quern {
namespace {

class ByteLevelBpe final : public Encoder {
 public:
  ByteLevelBpe(const Metadata& metadata, const TokenTable& vocabulary)
      : vocabulary_(vocabulary),
        pre_tokenizer_(metadata.string("tokenizer.ggml.pre", "")),
        merges_(read_merges(metadata, vocabulary)) {}

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    const auto find_merge = [&](Token left, Token right, std::string_view) {
      return merges_.find(pair_key(left, right), {});
    };
    Merger merger;
    for (const std::string_view word : pre_tokenizer_.split(text)) {
      if (const Token whole = whole_word(word); vocabulary_.is_ordinary(whole)) {
        tokens.push_back(whole);
        continue;
      }
      for (const char byte : word) merger.add(vocabulary_.byte_token(byte), 1);
      merger.finish(word, find_merge, [&](Token token, std::string_view) { tokens.push_back(token); });
    }
  }

  bool adds_bos_by_default() const override { return pre_tokenizer_.habits().adds_bos; }
  bool adds_space_prefix() const override { return false; }

 private:
  Token whole_word(std::string_view word) const {
    if (!pre_tokenizer_.habits().prefers_whole_words) return kNoToken;
    std::string spelled;
    spell(Spelling::kByteLevel, word, spelled);
    return vocabulary_.find(spelled);
  }

  const TokenTable& vocabulary_;
  PreTokenizer pre_tokenizer_;
  MergeTable merges_;
};

}  // namespace

std::unique_ptr<const Encoder> make_byte_level_bpe(const Metadata& metadata, const TokenTable& vocabulary) {
  return std::make_unique<ByteLevelBpe>(metadata, vocabulary);
}

}  // namespace quern
