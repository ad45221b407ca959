#pragma once

#include "model/model_file.h"
#include "ops/ops.h"

namespace quern {

/// The file's rotary embedding, with its scaling: linear, YaRN, or Llama 3's factor for each frequency.
Rotation read_rotation(const ModelFile& file, int head_size, Rotation::Pairing pairing);

}  // namespace quern
