#pragma once

#include <string_view>
#include <vector>

#include "backend/cpu/kernel_table.h"

namespace quern::cpu {

/// The kernels as compiled for one instruction set.
struct Tier {
  std::string_view name;
  const Kernels* kernels;
  /// Whether additions run beside multiplications without slowing them, as on Zen. No feature bit says so, so it is
  /// timed. It chooses between kernels that give the same bits.
  bool adds_are_free = false;
};

/// The tiers that this CPU can run, best first.
std::vector<Tier> usable_tiers();

/// The tier that QUERN_ISA names, or else the best.
Tier chosen_tier();

}  // namespace quern::cpu
