#include "text/tokenizer.h"

#include "base/error.h"
#include "text/tokenizer/byte_level_bpe.h"
#include "text/tokenizer/sentence_piece.h"
#include "text/tokenizer/special_tokens.h"
#include "text/tokenizer/token_table.h"

namespace quern {
namespace {

/// Keeps positions within 32 bits, also once spaces are spelled in three bytes.
constexpr size_t kMaxTextBytes = size_t{1} << 30;

/// A value of tokenizer.ggml.model.
struct Kind {
  std::string_view name;
  Spelling spelling;
  std::unique_ptr<const Encoder> (*make_encoder)(const Metadata&, const TokenTable&);
  bool needs_bos = false;  ///< though some published files say otherwise
};

constexpr Kind kKinds[] = {
    {"gemma4", Spelling::kSentencePiece, make_character_bpe, true},
    {"gpt2", Spelling::kByteLevel, make_byte_level_bpe},
    {"llama", Spelling::kSentencePiece, make_sentence_piece},
};

const Kind& find_kind(const std::string& name) {
  std::vector<std::string_view> supported;
  for (const Kind& kind : kKinds) {
    if (kind.name == name) return kind;
    supported.push_back(kind.name);
  }
  fail("the tokenizer model '", name, "' is not supported (supported: ", join(supported), ")");
}

/// Whether `token` is added to every text, as the metadata's `key` says.
bool is_added(const Metadata& metadata, std::string_view key, std::optional<Token> token, bool by_default) {
  const bool added = metadata.boolean(key, by_default && token);
  if (added && !token) fail("the model's ", key, " is set, but it names no such token");
  return added;
}

}  // namespace

struct Tokenizer::Parts {
  Parts(const Metadata& metadata, const Kind& kind)
      : vocabulary(metadata, kind.spelling),
        special_tokens(metadata, vocabulary),
        encoder(kind.make_encoder(metadata, vocabulary)),
        adds_bos((kind.needs_bos && vocabulary.bos()) ||
                 is_added(metadata, "tokenizer.ggml.add_bos_token", vocabulary.bos(), encoder->adds_bos_by_default())),
        adds_eos(is_added(metadata, "tokenizer.ggml.add_eos_token", vocabulary.eos(), false)) {}

  TokenTable vocabulary;
  SpecialTokens special_tokens;
  std::unique_ptr<const Encoder> encoder;
  bool adds_bos;
  bool adds_eos;
};

Tokenizer::Tokenizer(const Metadata& metadata)
    : parts_(std::make_shared<Parts>(metadata, find_kind(metadata.string("tokenizer.ggml.model")))) {}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  if (text.size() > kMaxTextBytes) fail("the text has ", text.size(), " bytes; at most 1 GiB can be tokenized");
  Unshielded unshielded;
  if (options.shielded) {
    unshielded = unshield(text);
    text = unshielded.text;
  }

  std::vector<Token> tokens;
  if (options.add_special && parts_->adds_bos) tokens.push_back(*bos());
  for (const auto& [ordinary, special] : parts_->special_tokens.split(text, options.parse_special, unshielded.marks)) {
    if (!ordinary.empty()) parts_->encoder->encode(ordinary, tokens);
    if (special != kNoToken) tokens.push_back(special);
  }
  if (options.add_special && parts_->adds_eos) tokens.push_back(*eos());
  return tokens;
}

int Tokenizer::size() const { return parts_->vocabulary.size(); }
std::string_view Tokenizer::piece(Token token) const { return parts_->vocabulary.piece(token); }
bool Tokenizer::is_control(Token token) const { return parts_->vocabulary.role(token) == Role::kControl; }
bool Tokenizer::is_control_text(std::string_view text) const {
  const Token token = parts_->vocabulary.find(text);
  return token != kNoToken && is_control(token);
}
bool Tokenizer::ends_generation(Token token) const { return parts_->vocabulary.ends_generation(token); }
std::optional<Token> Tokenizer::bos() const { return parts_->vocabulary.bos(); }
std::optional<Token> Tokenizer::eos() const { return parts_->vocabulary.eos(); }
bool Tokenizer::adds_bos() const { return parts_->adds_bos; }
bool Tokenizer::adds_space_prefix() const { return parts_->encoder->adds_space_prefix(); }
std::string Tokenizer::shield(std::string_view text) const { return parts_->special_tokens.shield(text); }

}  // namespace quern
