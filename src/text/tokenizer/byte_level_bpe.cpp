#include "text/tokenizer/byte_level_bpe.h"

#include "base/error.h"
#include "text/tokenizer/merger.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace quern {
namespace {

using MergeTable = FlatMap<uint64_t, Merge>;

/// Each line is two tokens with a space between them.
MergeTable read_merges(const std::vector<std::string>& lines, const TokenTable& vocabulary) {
  MergeTable merges(lines.size());
  std::string joined;
  for (uint32_t rank = 0; rank < lines.size(); ++rank) {
    const std::string_view line = lines[rank];
    const size_t space = line.find(' ', 1);
    if (space == std::string_view::npos) fail("item ", rank, " of the model's tokenizer.ggml.merges is not a pair");
    const Token left = vocabulary.find(line.substr(0, space));
    const Token right = vocabulary.find(line.substr(space + 1));
    const Token result = vocabulary.find(joined.assign(line).erase(space, 1));
    if (left == kNoToken || right == kNoToken || result == kNoToken) {
      fail("item ", rank, " of the model's tokenizer.ggml.merges needs a token that its vocabulary lacks");
    }
    if (vocabulary.is_ordinary(result)) merges.insert(pair_key(left, right), {result, rank});
  }
  return merges;
}

class ByteLevelBpe final : public Encoder {
 public:
  ByteLevelBpe(const Metadata& metadata, const TokenTable& vocabulary)
      : vocabulary_(vocabulary),
        pre_tokenizer_(metadata.string("tokenizer.ggml.pre", "")),
        merges_(read_merges(metadata.strings("tokenizer.ggml.merges"), vocabulary)) {}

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
