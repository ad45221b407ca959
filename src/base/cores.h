#pragma once

#include <filesystem>
#include <optional>

namespace quern {

/// The physical cores that this process may run on, within its cgroup's CPU quota.
int usable_cores();

/// The tightest CPU quota over this process's cgroup and its ancestors, in whole cores and at least 1.
/// `root` is where /proc and /sys are found.
std::optional<int> cgroup_core_quota(const std::filesystem::path& root = "/");

}  // namespace quern
