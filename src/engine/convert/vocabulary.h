#pragma once

#include <filesystem>

#include "files/metadata.h"

namespace quern {

/// Sets the tokenizer.* keys from a Hugging Face folder, with the tokens padded to `size`. `metadata` already
/// names the architecture.
void describe_vocabulary(const std::filesystem::path& folder, int64_t size, Metadata& metadata);

}  // namespace quern
