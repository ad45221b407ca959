#pragma once

// What both attention kernels share: tiles of queries, the weights of their keys, and the merging of spans.

#include "backend/cpu/kernels/cache.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kTileQueries = 6;
constexpr int kTileVectors = kRegisters / 8;
constexpr int kTileKeys = kTileVectors * kLanes;

using TileScores = float[kTileQueries][kSpanKeys];

/// The keys that any of some queries sees.
QUERN_INLINE KeyRange keys_of(const AttentionPiece& piece, int first_query, int queries) {
  return {piece.visible[first_query].first, piece.visible[first_query + queries - 1].end};
}

/// Calls `use(first, vectors)` over a head's dimensions, with `vectors` a compile-time constant.
template <class Use>
QUERN_INLINE void for_each_tile_of_dimensions(const HeadLayout& head, const Use& use) {
  int first = 0;
  for (; first + kTileKeys <= head.padded_size; first += kTileKeys)
    use(first, std::integral_constant<int, kTileVectors>{});
  if constexpr (kTileKeys > kHeadPadding) {
    if (first < head.padded_size) use(first, std::integral_constant<int, kHeadPadding / kLanes>{});
  }
}

/// Turns a query's scores into weights, with zeros for the other keys in the vectors that cover `keys`, and notes the
/// highest score and the weights' sum in its partial result.
inline void weigh_scores(const AttentionPiece& piece, int query, KeyRange keys, float* scores) {
  const KeyRange visible = piece.visible[query];
  const int first = visible.first / kLanes * kLanes;
  const int last = (visible.end - 1) / kLanes * kLanes;
  const auto hide_with = [&](float filler) {
    store(scores + first, lane_numbers() >= visible.first - first ? load<F32>(scores + first) : splat(filler));
    store(scores + last, lane_numbers() < visible.end - last ? load<F32>(scores + last) : splat(filler));
  };
  if (const float cap = piece.soft_cap; cap != 0) {
    for (int i = first; i <= last; i += kLanes) store(scores + i, capped(load<F32>(scores + i), cap));
  }
  hide_with(-__builtin_inff());
  F32 highest = load<F32>(scores + last);
  for (int i = first; i < last; i += kLanes) highest = max(highest, load<F32>(scores + i));
  const float peak = max_of_lanes(highest);

  F32 sum = {};
  for (int i = first; i <= last; i += kLanes) {
    const F32 weights = exp2(load<F32>(scores + i) - peak);
    store(scores + i, weights);
    sum += weights;
  }
  hide_with(0);
  for (int i = keys.first / kLanes * kLanes; i < first; i += kLanes) store(scores + i, F32{});
  for (int i = last + kLanes; i < keys.end; i += kLanes) store(scores + i, F32{});
  float* partial = piece.partials + query * piece.head.partial_floats();
  partial[piece.head.highest_score()] = peak;
  partial[piece.head.weight_sum()] = sum_of_lanes(sum);
}

inline void merge_partial(const HeadLayout& head, Dimensions dimensions, float* total, const float* partial) {
  const F32 total_peak = splat(total[head.highest_score()]);
  const F32 partial_peak = splat(partial[head.highest_score()]);
  const F32 peak = max(total_peak, partial_peak);
  const F32 total_factor = exp2(total_peak - peak);
  const F32 partial_factor = exp2(partial_peak - peak);
  total[head.highest_score()] = peak[0];
  total[head.weight_sum()] =
      total[head.weight_sum()] * total_factor[0] + partial[head.weight_sum()] * partial_factor[0];
  for (int i = dimensions.first; i < dimensions.first + dimensions.count; i += kLanes) {
    store(total + i, fma(load<F32>(total + i), total_factor, load<F32>(partial + i) * partial_factor));
  }
}

}  // namespace quern::cpu::QUERN_TIER
