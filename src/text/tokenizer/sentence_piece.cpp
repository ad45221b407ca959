#include "text/tokenizer/sentence_piece.h"

#include <bit>
#include <bitset>

#include "text/tokenizer/merge_table.h"
#include "text/utf8.h"

namespace quern {
namespace {

/// A higher score gives a lower rank, and equal scores give the same.
uint32_t rank_of_score(double score) {
  constexpr uint32_t kSign = 1U << 31;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(score));
  return score == 0 ? kSign : (bits & kSign) != 0 ? bits : kSign - bits;
}

std::vector<uint32_t> read_ranks(const Metadata& metadata, size_t token_count) {
  constexpr std::string_view kKey = "tokenizer.ggml.scores";
  std::vector<uint32_t> ranks(token_count);
  if (!metadata.contains(kKey)) return ranks;
  const auto& scores = metadata.reals(kKey);
  expect_one_per_token(kKey, scores.size(), token_count);
  std::transform(scores.begin(), scores.end(), ranks.begin(), rank_of_score);
  return ranks;
}

/// Knows where no token can span two characters, so that text can be merged there in short words with the same result.
/// It tells characters apart by their last bytes only, and so misses some such places.
class Neighbours {
 public:
  explicit Neighbours(const TokenTable& vocabulary) {
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (!vocabulary.is_ordinary(token)) continue;
      const std::string_view text = vocabulary.text(token);
      for (size_t at = utf8_first_unit(text).size(); at < text.size();) {
        const std::string_view character = utf8_first_unit(text.substr(at));
        seen_.set(index(text[at - 1], character.back()));
        at += character.size();
      }
    }
  }

  bool may_share_token(std::string_view before, std::string_view character) const {
    return seen_[index(before.back(), character.back())];
  }

 private:
  static size_t index(uint8_t first, uint8_t second) { return first * 256 + second; }

  std::bitset<256 * 256> seen_;
};

/// `FindMerge` is what Merger::finish() takes.
template <class FindMerge>
class SentencePiece final : public Encoder {
 public:
  SentencePiece(const TokenTable& vocabulary, FindMerge find_merge, bool adds_space_prefix)
      : vocabulary_(vocabulary),
        find_merge_(std::move(find_merge)),
        neighbours_(vocabulary),
        adds_space_prefix_(adds_space_prefix) {}

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    std::string spelled;
    if (adds_space_prefix_) spell(Spelling::kSentencePiece, " ", spelled);
    spell(Spelling::kSentencePiece, text, spelled);

    const auto emit = [&](Token token, std::string_view symbol) {
      if (vocabulary_.is_ordinary(token)) {
        tokens.push_back(token);
      } else {
        for (const char byte : symbol) tokens.push_back(vocabulary_.byte_token(byte));
      }
    };
    Merger merger;
    for (std::string_view rest = spelled; !rest.empty();) {
      const std::string_view word = add_first_word(rest, merger);
      merger.finish(word, find_merge_, emit);
      rest.remove_prefix(word.size());
    }
  }

  bool adds_bos_by_default() const override { return true; }
  bool adds_space_prefix() const override { return adds_space_prefix_; }

 private:
  std::string_view add_first_word(std::string_view text, Merger& merger) const {
    size_t length = 0;
    while (length < text.size()) {
      const std::string_view character = utf8_first_unit(text.substr(length));
      if (length > 0 && !neighbours_.may_share_token(text.substr(0, length), character)) break;
      merger.add(vocabulary_.find(character), character.size());
      length += character.size();
    }
    return text.substr(0, length);
  }

  const TokenTable& vocabulary_;
  FindMerge find_merge_;
  Neighbours neighbours_;
  bool adds_space_prefix_;
};

}  // namespace

std::unique_ptr<const Encoder> make_sentence_piece(const Metadata& metadata, const TokenTable& vocabulary) {
  auto by_score = [&vocabulary, ranks = read_ranks(metadata, vocabulary.size())](Token, Token,
                                                                                 std::string_view joined) {
    const Token token = vocabulary.find(joined);
    return vocabulary.is_ordinary(token) ? Merge{token, ranks[token]} : Merge{};
  };
  return std::make_unique<SentencePiece<decltype(by_score)>>(vocabulary, std::move(by_score),
                                                             metadata.boolean("tokenizer.ggml.add_space_prefix", true));
}

std::unique_ptr<const Encoder> make_character_bpe(const Metadata& metadata, const TokenTable& vocabulary) {
  auto by_list = [merges = read_merges(metadata, vocabulary)](Token left, Token right, std::string_view) {
    return left == kNoToken || right == kNoToken ? Merge{} : merges.find(pair_key(left, right), {});
  };
  return std::make_unique<SentencePiece<decltype(by_list)>>(vocabulary, std::move(by_list), false);
}

}  // namespace quern
