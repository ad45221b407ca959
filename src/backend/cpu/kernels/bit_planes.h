#pragma once

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

/// One 32-bit word for each row of a strip.
using StripWords = uint32_t[kStripRows];

/// Turns a function that gives bytes into one that gives quads of them.
template <class ByteAt>
QUERN_INLINE auto quads_of(ByteAt byte_at) {
  return [byte_at](int quad) {
    uint32_t bytes = 0;
    QUERN_UNROLLED_FOR (int i = 0; i < 4; ++i) bytes |= static_cast<uint32_t>(byte_at(4 * quad + i)) << 8 * i;
    return bytes;
  };
}

/// Stores `Quads` quads (four values, a byte each) of `Bits`-bit values densely, such that shifts and masks alone get
/// a quad back. The bits are split into planes 8, 4, 2 or 1 wide, and quads take turns over a plane's words.
template <int Bits, int Quads>
struct BitPlanes {
  QUERN_INLINE static constexpr int plane_words(int width) { return ((Bits & width) * Quads + 7) / 8; }
  QUERN_INLINE static constexpr uint32_t byte_mask(int width) { return 0x01010101U * ((1U << width) - 1); }
  static constexpr int kWords = plane_words(8) + plane_words(4) + plane_words(2) + plane_words(1);

  /// Stores `quad_at(0)` to `quad_at(Quads - 1)` for one row.
  template <class QuadAt>
  QUERN_INLINE static void put(StripWords* words, int row, const QuadAt& quad_at) {
    uint32_t quads[Quads + 1];
    QUERN_UNROLLED_FOR (int quad = 0; quad < Quads; ++quad) quads[quad] = quad_at(quad);
    int low_bits = 0;
    QUERN_UNROLLED_FOR (int log_width = 3; log_width >= 0; --log_width) {
      const int width = 1 << log_width;
      const int count = plane_words(width);
      QUERN_UNROLLED_FOR (int index = 0; index < count; ++index) {
        uint32_t word = 0;
        QUERN_UNROLLED_FOR (int field = 0; field < 8 / width; ++field) {
          if (const int quad = field * count + index; quad < Quads)
            word |= (quads[quad] >> low_bits & byte_mask(width)) << field * width;
        }
        words[index][row] = word;
      }
      words += count;
      low_bits += Bits & width;
    }
  }

  QUERN_INLINE static U32 get(const StripWords* words, int vector, int quad) {
    U32 values = {};
    int low_bits = 0;
    QUERN_UNROLLED_FOR (int log_width = 3; log_width >= 0; --log_width) {
      const int width = 1 << log_width;
      const int count = plane_words(width);
      if (count == 0) continue;
      const U32 word = load<U32>(words[quad % count] + vector * kLanes);
      const int shift = quad / count * width - low_bits;
      values |= (shift >= 0 ? word >> shift : word << -shift) & byte_mask(width) << low_bits;
      words += count;
      low_bits += width;
    }
    return values;
  }
};

}  // namespace quern::cpu::QUERN_TIER
