#pragma once

#include <cstdint>
#include <string>

namespace quern {

/// What all ops of one kind and shape have cost.
struct OpProfile {
  std::string name;
  int64_t calls = 0;
  double seconds = 0;
  int64_t bytes = 0;       ///< of weights, cache or values that they must read
  int64_t operations = 0;  ///< a multiplication and an addition are two; 0 where they are too few to matter
  int64_t pieces = 0;      ///< that their work was cut into for the threads, or a device's groups
};

/// What a session's threads or device reach in loops that do nothing else.
struct MachineLimits {
  double bytes_per_second;       ///< read from memory
  double operations_per_second;  ///< on 8-bit integers, or on a device's tiles
};

}  // namespace quern
