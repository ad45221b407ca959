#pragma once

#include <memory>

#include "backend/cpu/tiers.h"
#include "ops/backend.h"
#include "ops/program.h"

namespace quern::cpu {

/// Packs the program's weights for `tier`. The program must outlive the back end.
/// Logits have the same bits for any number of threads, and whatever other sequences are in the batch. Up to 8 rows of
/// a sequence also get the same bits together as one by one.
std::unique_ptr<Backend> make_backend(const Program& program, Capacity capacity, Tier tier, int threads);

}  // namespace quern::cpu
