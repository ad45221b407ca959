#pragma once

#include <functional>

#include "backend/cpu/packed_weights.h"
#include "backend/cpu/workspace.h"
#include "ops/pass.h"

namespace quern::cpu {

/// An op bound to its weights and memory. Every worker calls it, and it returns when all of them are done.
using Step = std::function<void(Worker& worker, const Pass& pass)>;

/// What steps are bound to. All of it, and the op, must outlive them.
struct Resources {
  const Kernels& kernels;
  bool adds_are_free;
  Crew crew;
  const PackedWeights& weights;
  Workspace& workspace;
};

Step make_step(const Embed& op, Resources resources);
Step make_step(const Normalize& op, Resources resources);
Step make_step(const Gate& op, Resources resources);
Step make_step(const Deinterleave& op, Resources resources);
Step make_step(const Matmul& op, Resources resources);
Step make_step(const GatedMatmul& op, Resources resources);
Step make_step(const Experts& op, Resources resources);
Step make_step(const Rope& op, Resources resources);
Step make_step(const CacheStore& op, Resources resources);
Step make_step(const Attention& op, Resources resources);
Step make_step(const Convolution& op, Resources resources);
Step make_step(const DeltaRule& op, Resources resources);

/// Runs on the pass of the output rows.
Step make_step(const KeepOutputRows& op, Resources resources);

/// Fills the tables that Rope's steps read.
void fill_angles(Worker& worker, const Pass& pass, const Workspace& workspace);

}  // namespace quern::cpu
