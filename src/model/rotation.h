#pragma once

#include "model/model_file.h"
#include "ops/ops.h"

namespace quern {

/// Which of a file's rotations is meant, where it has two.
struct RotationKind {
  std::string suffix;   ///< of its keys' names
  double base = 10000;  ///< unless the file gives one
  bool is_scaled = true;
};

/// The file's rotary embedding, with its scaling: linear, YaRN, or Llama 3's factor for each frequency.
Rotation read_rotation(const ModelFile& file, int head_size, Rotation::Pairing pairing, const RotationKind& kind);

}  // namespace quern
