#pragma once

#include "model/model_file.h"
#include "ops/program.h"

namespace quern {

/// The forward pass of the model in `file`. Fails for an unknown family, or a missing or misshapen tensor.
Program build_program(const ModelFile& file);

}  // namespace quern
