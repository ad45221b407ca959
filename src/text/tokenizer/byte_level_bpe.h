#pragma once

#include "text/tokenizer/encoder.h"
#include "text/tokenizer/token_table.h"

namespace quern {

/// Cuts text into words, and joins each word's bytes in the order of the file's merges.
std::unique_ptr<const Encoder> make_byte_level_bpe(const Metadata& metadata, const TokenTable& vocabulary);

}  // namespace quern
