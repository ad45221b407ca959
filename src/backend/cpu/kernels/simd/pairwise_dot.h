#pragma once

// Dot for tiers that multiply bytes into 16-bit sums of pairs. The tier's header defines multiply_pairs(),
// multiply_signed_pairs() and widen_pairs() first.

namespace quern::cpu::QUERN_TIER {

/// A run is as long as 16 bits allow: 2 * 127 * the largest code * kRunQuads is below 2^15. That leaves no room for
/// unsigned 8-bit codes, so those are made signed.
template <int CodeBits>
struct Dot {
  static constexpr int kRunQuads = CodeBits <= 4 ? 8 : CodeBits < 8 ? 128 >> CodeBits : 1;
  static constexpr bool kTakesSignedBytes = CodeBits == 8;

  QUERN_INLINE static I32 begin(I32 /*sums*/) { return I32{}; }
  QUERN_INLINE static I32 add(I32 run, U32 codes, I32 inputs) {
    const I16Pairs pairs = kTakesSignedBytes ? multiply_signed_pairs(codes, inputs) : multiply_pairs(codes, inputs);
    return in_register(as<I32>(as<I16Pairs>(run) + pairs));
  }
  QUERN_INLINE static I32 end(I32 sums, I32 run) { return in_register(sums + widen_pairs(as<I16Pairs>(run))); }
};

}  // namespace quern::cpu::QUERN_TIER
