#pragma once

#include <filesystem>

#include "base/error.h"

namespace quern {

/// Restates a failure of std::filesystem as an Error.
[[noreturn]] inline void fail_on_file(const std::filesystem::filesystem_error& error) {
  fail("cannot use ", error.path1().string(), ": ", error.code().message());
}

}  // namespace quern
