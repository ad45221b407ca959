#pragma once

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

/// One 32-bit word for each row of a strip.
using StripWords = uint32_t[kStripRows];

/// Stores `Quads` quads (four values, a byte each) of `Bits`-bit values densely, such that shifts and masks alone get
/// a quad back. The bits are split into planes 8, 4, 2 or 1 wide, and a plane's word holds 8 / width quads.
template <int Bits, int Quads>
struct BitPlanes {
  QUERN_INLINE static constexpr int plane_words(int width) { return ((Bits & width) * Quads + 7) / 8; }
  QUERN_INLINE static constexpr uint32_t byte_mask(int width) { return 0x01010101U * ((1U << width) - 1); }
  static constexpr int kWords = plane_words(8) + plane_words(4) + plane_words(2) + plane_words(1);

  /// `words` start out zeroed.
  QUERN_INLINE static void put(StripWords* words, int vector, int quad, U32 values) {
    QUERN_UNROLLED_FOR (int log_width = 3; log_width >= 0; --log_width) {
      const int width = 1 << log_width;
      if ((Bits & width) == 0) continue;
      uint32_t* target = words[quad * width / 8] + vector * kLanes;
      store(target, load<U32>(target) | (values & byte_mask(width)) << quad * width % 8);
      words += plane_words(width);
      values >>= width;
    }
  }

  QUERN_INLINE static U32 get(const StripWords* words, int vector, int quad) {
    U32 values = {};
    int low_bits = 0;
    QUERN_UNROLLED_FOR (int log_width = 3; log_width >= 0; --log_width) {
      const int width = 1 << log_width;
      if ((Bits & width) == 0) continue;
      const U32 word = load<U32>(words[quad * width / 8] + vector * kLanes);
      const int shift = quad * width % 8 - low_bits;
      values |= (shift >= 0 ? word >> shift : word << -shift) & byte_mask(width) << low_bits;
      words += plane_words(width);
      low_bits += width;
    }
    return values;
  }
};

}  // namespace quern::cpu::QUERN_TIER
