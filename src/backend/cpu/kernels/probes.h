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

template <bool Adds>
int64_t multiply_in_registers(int rounds) {
  constexpr int kSums = 12;  // enough to hide the latency
  I32 sums[2 * kSums];       // The second half is for the additions.
  QUERN_UNROLLED_FOR (int i = 0; i < 2 * kSums; ++i) sums[i] = lane_numbers() * i;
  const U32 codes = as<U32>(splat(rounds)) & 0x0f0f0f0f;
  for (int round = 0; round < rounds; ++round) {
    // Sums are their own inputs, so that the compiler cannot take a shorter way.
    QUERN_UNROLLED_FOR (int i = 0; i < kSums; ++i) {
      sums[i] = Dot<4>::add(sums[i], codes, sums[i]);
      if (Adds) sums[kSums + i] = as<I32>(add_bytes(as<U32>(sums[kSums + i]), sums[kSums + (i + kSums / 2) % kSums]));
    }
  }
  QUERN_UNROLLED_FOR (int i = 1; i < 2 * kSums; ++i) sums[0] ^= sums[i];
  keep(sums[0]);
  return int64_t{rounds} * kSums * kLanes * 4 * 2;
}

}  // namespace quern::cpu::QUERN_TIER
