#pragma once

#include <array>

#include "ops/program.h"

namespace quern::split {

enum Side { kHost, kDevice };

/// What stays on the host.
struct Cut {
  int layers = 0;         ///< the first ones, where the output head is one more
  int expert_layers = 0;  ///< the experts of the first so many
  bool tables = false;    ///< every Embed
};

/// Some neighbouring ops that run on one side.
struct Segment {
  Side side;
  int first;  ///< in that side's program
  int end;
  int first_in_whole;
  bool is_for_outputs;         ///< whether it comes after KeepOutputRows
  std::vector<Buffer> inputs;  ///< that must first come over from the other side
};

/// A program as two, which point to the same weights. Each holds only its own layers' cache and state.
struct Division {
  Division(const Program& whole, Cut cut);

  /// Whether a side has more to do than KeepOutputRows, which both have.
  bool uses(Side side) const { return programs[side].ops.size() > 1; }

  std::array<Program, 2> programs;
  std::vector<Segment> segments;
  Side logits_side;
};

}  // namespace quern::split
