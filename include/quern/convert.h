#pragma once

#include <filesystem>
#include <string_view>

#include "quern/progress.h"

namespace quern {

/// Converts a Hugging Face folder of safetensors to a GGUF file, which appears only once it is whole.
/// `type` is F16, BF16, Q8_0 or Q4_0, in any case.
void convert(const std::filesystem::path& folder, const std::filesystem::path& output, std::string_view type,
             const Progress& progress = {});

}  // namespace quern
