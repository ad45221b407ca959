#pragma once

// Loops that do only one thing, as fast as this tier can, to measure the machine's limits by.

#include "backend/cpu/kernels/vectors.h"

namespace quern::cpu::QUERN_TIER {

/// Makes the compiler compute a value that nothing uses.
QUERN_INLINE void keep(I32 x) { asm volatile("" : : "m"(x)); }

inline void only_read(const uint8_t* bytes, int64_t size, int streams) {
  constexpr int kRunBytes = 8 * kCacheLine;
  const int64_t length = size / streams;
  I32 sum = {};
  for (int64_t at = 0; at < length; at += kRunBytes) {
    for (int stream = 0; stream < streams; ++stream) {
      const uint8_t* run = bytes + stream * length + at;
      prefetch<Cache::kL2>(run + 4096);
      QUERN_UNROLLED_FOR (int i = 0; i < kRunBytes; i += sizeof(I32)) sum ^= load<I32>(run + i);
    }
  }
  keep(sum);
}

/// Multiplies with the tier's quickest instruction. Sums are their own inputs, so that the compiler cannot take a
/// shorter way.
template <class Run>
QUERN_INLINE Run multiply_once(Run run, U32 codes) {
  if constexpr (kPanelRows > 0) {
    return add_panel_products(run, codes, run, 0);
  } else {
    return Dot<4>::add(run, codes, load<I32>(&run));
  }
}

template <bool Adds>
int64_t multiply_in_registers(int rounds) {
  constexpr int kSums = 12;  // enough to hide the latency
  decltype(Dot<4>::begin(I32{})) runs[kSums];
  I32 sums[kSums];
  const U32 codes = as<U32>(splat(rounds)) & 0x0f0f0f0f;
  QUERN_UNROLLED_FOR (int i = 0; i < kSums; ++i) {
    sums[i] = lane_numbers() * i;
    runs[i] = Dot<4>::add(Dot<4>::begin(sums[i]), codes, sums[i]);
  }
  for (int round = 0; round < rounds; ++round) {
    QUERN_UNROLLED_FOR (int i = 0; i < kSums; ++i) {
      runs[i] = multiply_once(runs[i], codes);
      if (Adds) sums[i] = as<I32>(add_bytes(as<U32>(sums[i]), sums[(i + kSums / 2) % kSums]));
    }
  }
  I32 all = {};
  QUERN_UNROLLED_FOR (int i = 0; i < kSums; ++i) all ^= Dot<4>::end(I32{}, runs[i]) ^ (Adds ? sums[i] : I32{});
  keep(all);
  return int64_t{rounds} * kSums * kLanes * 4 * 2 * (kPanelRows > 0 ? kPanelRows : 1);
}

}  // namespace quern::cpu::QUERN_TIER
