#pragma once

#include "cli/bench/results.h"
#include "quern/profile.h"

namespace quern::cli {

/// The ops of a test that took `seconds` in all, beside the medians of the limits that were measured around it.
Json profile_json(const std::vector<OpProfile>& ops, double seconds, const std::vector<MachineLimits>& limits);

/// That result as a table, with the slowest ops first.
void write_profile(const std::string& test, const Json& profile);

}  // namespace quern::cli
