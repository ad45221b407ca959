#pragma once

#include <cstdint>

namespace quern {

/// How often any thread of this test program has called operator new.
int64_t allocations();

}  // namespace quern
