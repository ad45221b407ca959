#pragma once

#include <string_view>

#include "files/json.h"

namespace quern {

/// GGUF's names for all that a tokenizer does besides its tokens and merges.
struct TokenizerKind {
  bool is_sentencepiece = false;  ///< or else byte-level BPE
  std::string_view pre_tokenizer = "default";
  bool adds_space_prefix = false;
};

/// Fails for a tokenizer.json that no GGUF tokenizer matches.
TokenizerKind identify_tokenizer(const Json& tokenizer);

/// The steps of a normalizer, pre-tokenizer or post-processor: none, itself, or the `list` of a sequence.
std::vector<Json> steps_of(const Json& stage, const std::string& list);

}  // namespace quern
