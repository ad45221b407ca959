#pragma once

#include "quant/formats/common.h"

namespace quern {

inline constexpr Format kF32{
    .name = "F32", .gguf_id = 0, .block_weights = 1, .block_bytes = 4, .storage = Storage::kF32};
inline constexpr Format kF16{
    .name = "F16", .gguf_id = 1, .block_weights = 1, .block_bytes = 2, .storage = Storage::kF16};
inline constexpr Format kBF16{
    .name = "BF16", .gguf_id = 30, .block_weights = 1, .block_bytes = 2, .storage = Storage::kBF16};

}  // namespace quern
