#pragma once

// How a head's page of the cache lies. Keys are [vector of keys][dimension][lane], so that each lane scores one key,
// and values are [key][dimension]. Q8_0's scales follow the bytes in the same order, one for 32 dimensions.

#include "backend/cpu/kernels/vectors.h"
#include "base/half.h"

namespace quern::cpu::QUERN_TIER {

QUERN_INLINE U16 to_finite_half(F32 x) { return to_half(min(splat(kLargestHalf), max(splat(-kLargestHalf), x))); }

QUERN_INLINE U16 to_bfloat(F32 x) {
  const auto bits = as<U32>(x);
  return narrow_to_words(as<I32>(bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/// The keys or the values of one head's page.
template <const Format& Stored>
struct CachedHead {
  static constexpr bool kIsQuantized = Stored.storage == Storage::kBlocks;
  static constexpr int kItemBytes = kIsQuantized ? 1 : 2;

  const uint8_t* bytes;
  int64_t size;  ///< padded

  /// One dimension of the vector of keys that starts at `place`.
  QUERN_INLINE F32 keys(int place, int64_t dimension) const {
    const F32 items = items_at(place * size + dimension * kLanes);
    if constexpr (!kIsQuantized) return items;
    return items * from_half(load<U16>(bytes + scale_offset(size, place, dimension / kHeadPadding * kLanes)));
  }

  /// A vector of one key's values.
  QUERN_INLINE F32 values(int64_t place, int dimension) const {
    const F32 items = items_at(place * size + dimension);
    if constexpr (!kIsQuantized) return items;
    return items * from_half(load<uint16_t>(bytes + scale_offset(size, place, dimension / kHeadPadding)) - U16{});
  }

  /// `Together` is how many places lie lane by lane: kLanes for keys, and 1 for values.
  template <int Together>
  static void write(const HeadLayout& head, const float* source, uint8_t* target, int place) {
    const int lane = place % Together;
    for (int first = 0; first < head.padded_size; first += kHeadPadding) {
      F32 block[kHeadPadding / kLanes];
      F32 peak = {};
      QUERN_UNROLLED_FOR (int v = 0; v < kHeadPadding / kLanes; ++v) {
        block[v] = load_up_to(head.size - first - v * kLanes, source + first + v * kLanes);
        peak = max(peak, abs(block[v]));
      }
      const float scale = max_of_lanes(peak) / 127;
      if constexpr (kIsQuantized) {
        store(target + scale_offset(head.padded_size, place - lane, first / kHeadPadding * Together + lane),
              to_finite_half(splat(scale))[0]);
      }
      QUERN_UNROLLED_FOR (int v = 0; v < kHeadPadding / kLanes; ++v) {
        const auto items = encode(block[v], scale);
        uint8_t* start =
            target + ((place - lane) * head.padded_size + (first + v * kLanes) * Together + lane) * kItemBytes;
        if constexpr (Together == 1) {
          store(start, items);
        } else {
          QUERN_UNROLLED_FOR (int i = 0; i < kLanes; ++i) store(start + i * Together * kItemBytes, items[i]);
        }
      }
    }
  }

 private:
  QUERN_INLINE static int64_t scale_offset(int64_t size, int64_t place, int64_t index) {
    return kPageTokens * size + (place * (size / kHeadPadding) + index) * 2;
  }

  QUERN_INLINE F32 items_at(int64_t index) const {
    if constexpr (kIsQuantized) return to_float(widen_signed(load<I8>(bytes + index)));
    const auto words = load<U16>(bytes + index * kItemBytes);
    return Stored.storage == Storage::kF16 ? from_half(words) : from_bfloat(words);
  }

  QUERN_INLINE static auto encode(F32 x, [[maybe_unused]] float scale) {
    if constexpr (kIsQuantized) {
      return narrow(rounded_product(x, splat(scale > 0x1p-100F ? 1 / scale : 0)));
    } else {
      return Stored.storage == Storage::kF16 ? to_finite_half(x) : to_bfloat(x);
    }
  }
};

/// Calls `use` with an empty CachedHead for `format`, as a way to pass its type.
template <class Use>
QUERN_INLINE void with_cache_format(const Format* format, const Use& use) {
  static_assert(kCacheFormats.size() == 3);
  if (format == &kF16) return use(CachedHead<kF16>{});
  if (format == &kBF16) return use(CachedHead<kBF16>{});
  use(CachedHead<kQ8_0>{});
}

inline void store_head(const HeadLayout& head, const float* key, const float* value, uint8_t* page, int place) {
  with_cache_format(head.formats.keys,
                    [&]<class Cached>(Cached) { Cached::template write<kLanes>(head, key, page, place); });
  with_cache_format(head.formats.values, [&]<class Cached>(Cached) {
    Cached::template write<1>(head, value, page + head.values_offset, place);
  });
}

}  // namespace quern::cpu::QUERN_TIER
