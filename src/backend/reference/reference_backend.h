#pragma once

#include <memory>

#include "ops/backend.h"
#include "ops/program.h"

namespace quern {

/// The plain meaning of each op, with sums in double precision. Tests hold the other back ends against it.
/// The program must outlive the back end.
std::unique_ptr<Backend> make_reference_backend(const Program& program, CacheFormats formats = {});

}  // namespace quern
