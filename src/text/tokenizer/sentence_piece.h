#pragma once

#include "text/tokenizer/encoder.h"
#include "text/tokenizer/token_table.h"

namespace quern {

/// Joins characters into the tokens that score highest. Characters that are no token become byte tokens.
std::unique_ptr<const Encoder> make_sentence_piece(const Metadata& metadata, const TokenTable& vocabulary);

/// Gemma 4's variant, which joins characters in the order of the file's merges.
std::unique_ptr<const Encoder> make_character_bpe(const Metadata& metadata, const TokenTable& vocabulary);

}  // namespace quern
