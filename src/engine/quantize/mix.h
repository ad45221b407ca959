#pragma once

// Which weight type each tensor gets. The choices are llama.cpp's, so that a file's name means the same in both.

#include "files/gguf.h"
#include "quern/quantize.h"

namespace quern {

struct Mix {
  std::string_view name;
  int file_type;  ///< for general.file_type
  const Format* bulk;
  bool favours_some_layers = false;
};

/// Takes the name of a mix or of its bulk type, in any case.
const Mix& find_mix(std::string_view name);

/// The model's tensors in order, each with its new format and no data.
std::vector<Tensor> apply_mix(const Mix& mix, const Gguf& model, const QuantizeOptions& options);

}  // namespace quern
