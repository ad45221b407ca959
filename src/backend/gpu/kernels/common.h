#pragma once

// Kernels are written once, in the C that OpenCL, SYCL and CUDA share. Each API's language.h gives them these words:
//
//   KERNEL, FUNCTION, TABLE           what starts a kernel, an inlined function and a constant array
//   GLOBAL, LOCAL, LOCAL_ARRAY()      pointers to the device's and to the group's memory, and an array in the latter
//   item(), group_x(), _y() and _z()  which of its group's GROUP items this is, and where the group lies in the grid
//   synchronize()                     a barrier for the group's items and local memory
//   exchange(value, mask)             the value of item() ^ mask, for a mask below SUB_GROUP, which may be 1
//   take_ticket(counter)              an atomic counter++ in local memory
//   to_bits(), to_half() and from_    conversions of floats
//
// No item returns before a barrier, even where its whole group would: PoCL miscompiles that.
//
// A language may also have instructions for the functions that are under an #ifndef here. Other names in capitals are
// defined by the step that builds the kernel.

#include "backend/gpu/kernels/layout.h"

#define UNROLLED_FOR(header) _Pragma("unroll") for (header)

#define kUnseen from_bits(0xff800000U)  // the score of a key that a query may not see: minus infinity
#define kNoScore (-0x1p126F)            // below any score, and finite, so that it can be subtracted from itself

#ifndef HAS_DOT_BYTES
/// Adds the products of four pairs of signed bytes.
FUNCTION int dot_bytes(uint32_t a, uint32_t b, int sum) {
  UNROLLED_FOR (int shift = 0; shift < 32; shift += 8) sum += (int8_t)(a >> shift) * (int8_t)(b >> shift);
  return sum;
}
#endif

#ifndef HAS_LOOK_UP_BYTES
/// Replaces four codes below 16 with their bytes in a constant table of four words. All four go down one tree of
/// choices together.
FUNCTION uint32_t look_up_bytes(uint32_t codes, const uint32_t* table) {
  uint32_t choices[16];
  UNROLLED_FOR (int i = 0; i < 16; ++i) choices[i] = (table[i >> 2] >> 8 * (i & 3) & 255) * 0x01010101U;
  UNROLLED_FOR (int bit = 0; bit < 4; ++bit) {
    const uint32_t ones = codes >> bit & 0x01010101U;
    const uint32_t is_set = (ones << 8) - ones;
    UNROLLED_FOR (int i = 0; i < 8; ++i) choices[i] = choices[2 * i] ^ ((choices[2 * i] ^ choices[2 * i + 1]) & is_set);
  }
  return choices[0];
}
#endif

#ifndef HAS_QUICK_MATH
// These may be a few bits off, and an inverse below 2^-126 may be 0.
FUNCTION float quick_exp(float x) { return exp(x); }
FUNCTION float quick_inverse(float x) { return 1 / x; }
#endif

#ifndef HAS_TO_HALVES
FUNCTION uint32_t to_halves(float low, float high) { return to_half(low) | (uint32_t)to_half(high) << 16; }
#endif

/// Where an item stands if its group is laid out in rows of `width`, a power of two. A CPU's compiler makes vectors of
/// neighbouring items, but sees that they are neighbours only if nothing is done to item().
FUNCTION int item_across(int width) { return width == GROUP ? item() : item() & (width - 1); }
FUNCTION int item_down(int width) { return width == GROUP ? 0 : (int)((uint32_t)item() / width); }

FUNCTION void store_words(uint4 piece, uint32_t* words) {
  words[0] = piece.x;
  words[1] = piece.y;
  words[2] = piece.z;
  words[3] = piece.w;
}

FUNCTION uint4 piece_of(uint32_t x, uint32_t y, uint32_t z, uint32_t w) {
  uint4 piece;
  piece.x = x;
  piece.y = y;
  piece.z = z;
  piece.w = w;
  return piece;
}

/// Element `index` of some words that hold F16 or BF16.
FUNCTION float widen(const uint32_t* words, int index, int storage) {
  const uint16_t bits = (uint16_t)(words[index >> 1] >> 16 * (index & 1));
  return storage == kF16 ? from_half(bits) : from_bits((uint32_t)bits << 16);
}

/// A word's signed byte `index`. Two plain operations are quicker on GPUs than a conversion.
FUNCTION float byte_to_float(uint32_t word, int index) {
  return from_bits(0x4b000000U | ((word ^ 0x80808080U) >> 8 * index & 255)) - (0x1p23F + 128);
}

/// These order as magnitudes do, and unlike in fmax(), a NaN is the greatest.
FUNCTION uint32_t magnitude_bits(float value) { return to_bits(value) & 0x7fffffffU; }

/// Keeps a NaN.
FUNCTION float limited(float value, float limit) { return value > limit ? limit : value < -limit ? -limit : value; }

FUNCTION float sigmoid(float x) { return quick_inverse(1 + quick_exp(-x)); }

/// cap * tanh(x / cap)
FUNCTION float capped(float x, float cap) { return cap * (2 * sigmoid(2 * quick_inverse(cap) * x) - 1); }

FUNCTION float activate(int activation, float gate, float value) {
  if (activation == kIdentity) return gate * value;
  float slope = 1;
  if (activation == kGelu) slope = kGeluFactor * (1 + kGeluCubic * gate * gate);
  if (activation == kClampedSilu) {
    slope = kClampedSlope;
    gate = gate > kClampedLimit ? kClampedLimit : gate;
    value = limited(value, kClampedLimit) + 1;
  }
  return (activation == kSigmoid ? 1 : gate) * sigmoid(slope * gate) * value;
}
