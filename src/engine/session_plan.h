#pragma once

#include "base/nodes.h"
#include "quern/session.h"
#include "state/store.h"

namespace quern {

/// A session's options, checked and with nothing left open, and what follows from them for a model.
struct SessionPlan {
  SessionPlan(const Model& model, const SessionOptions& wanted);

  /// Neither is more than this one's.
  SessionPlan with_room(const Model& model, int context, int64_t spare) const;

  SessionOptions options;
  Retention retention;
  int64_t checkpoint_budget;
  int checkpoints = 0;      ///< that the capacity has room for beside each full context, if the model forgets
  int64_t spare_bytes = 0;  ///< of further room in a pooled session
  Capacity capacity;
  Nodes nodes;
};

/// So many sequences at once may keep recurrent state to go back to after a draft.
constexpr int kMostMarks = 4;

}  // namespace quern
