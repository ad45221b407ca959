#pragma once

#include <span>
#include <vector>

#include "text/tokenizer.h"

namespace quern {

/// The same text as `prompt`, begun with as many of the `cached` tokens as spell its beginning. A model does not
/// always write a word as the tokenizer would cut it, and the rest of its reply should not be read again for that.
/// A control token is only ever equal to itself.
std::vector<Token> respell(std::span<const Token> prompt, std::span<const Token> cached, const Tokenizer& tokenizer);

}  // namespace quern
