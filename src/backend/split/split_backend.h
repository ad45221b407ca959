#pragma once

#include <memory>

#include "backend/split/division.h"
#include "ops/staged_backend.h"

namespace quern::split {

/// Runs a division's segments in turn, on a back end for each of its programs. The division must outlive it.
std::unique_ptr<Backend> make_backend(const Division& division, std::unique_ptr<StagedBackend> host,
                                      std::unique_ptr<StagedBackend> device);

}  // namespace quern::split
