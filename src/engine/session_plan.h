#pragma once

#include "base/nodes.h"
#include "quern/session.h"
#include "state/sequence.h"

namespace quern {

/// A session's options, checked and with nothing left open, and what follows from them for a model.
struct SessionPlan {
  SessionPlan(const Model& model, const SessionOptions& wanted);

  SessionOptions options;
  Retention retention;
  Capacity capacity;
  Nodes nodes;
};

}  // namespace quern
