#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace quern {

/// Told now and then how many bytes of a long task are done. The last call for a task has done == total.
/// An exception that it throws stops the task cleanly and reaches the task's caller.
using Progress = std::function<void(std::string_view task, int64_t done, int64_t total)>;

}  // namespace quern
