#pragma once

// How much of the machine this process may use. `root` is where /proc and /sys are found.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace quern {

/// The tightest CPU quota over this process's cgroup and its ancestors, in whole cores and at least 1.
std::optional<int> cgroup_core_quota(const std::filesystem::path& root = "/");

/// The bytes that it can still take without swapping or passing a cgroup's limit. Cached files count as free.
std::optional<int64_t> available_memory(const std::filesystem::path& root = "/");

}  // namespace quern
