#pragma once

#include "ops/pass.h"
#include "ops/program.h"

namespace quern {

/// What an op must do in a pass. Unless told how many experts the rows chose, it takes them to have chosen at random.
Work work_of(const Op& op, const Program& program, CacheFormats formats, const Pass& pass,
             std::optional<int> chosen_experts = {});

}  // namespace quern
