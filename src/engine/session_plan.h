#pragma once

#include "base/nodes.h"
#include "quern/session.h"
#include "state/sequence.h"

namespace quern {

/// A session's options, checked and with nothing left open, and what follows from them for a model.
struct SessionPlan {
  SessionPlan(const Model& model, const SessionOptions& wanted);

  /// `context` is no longer than this one's.
  SessionPlan with_context(const Model& model, int context) const;

  SessionOptions options;
  Retention retention;
  Capacity capacity;
  Nodes nodes;
};

}  // namespace quern
