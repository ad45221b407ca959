#pragma once

#include "text/tokenizer/merger.h"

namespace quern {

/// By the pair_key() of two neighbours.
using MergeTable = FlatMap<uint64_t, Merge>;

MergeTable read_merges(const Metadata& metadata, const TokenTable& vocabulary);

}  // namespace quern
