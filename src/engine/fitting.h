#pragma once

#include <functional>

#include "backend/split/division.h"
#include "quern/session.h"

namespace quern {

struct Fit {
  int context;
  split::Cut cut;
  bool fits;  ///< if not, this is the least that the options allow
};

/// Settles what the options leave open, so that the device holds as much of the model as it can. A default context
/// shrinks first. Then embedding tables stay on the CPU, which costs it almost nothing, then experts, and then layers.
Fit fit_to_device(const SessionOptions& wanted, int context, int layers,
                  const std::function<bool(int context, split::Cut cut)>& fits);

}  // namespace quern
