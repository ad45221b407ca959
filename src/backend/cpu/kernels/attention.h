#pragma once

// Attention as two matrix products over the cache as it lies. A head's page holds its keys as
// [vector of keys][dimension][lane], so that each lane scores one key, and then its values as [key][dimension].

#include "backend/cpu/kernels/vectors.h"
#include "base/half.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kTileQueries = 6;
constexpr int kTileVectors = kRegisters / 8;

using TileScores = float[kTileQueries][kSpanKeys];

QUERN_INLINE U16 to_finite_half(F32 x) { return to_half(min(splat(kLargestHalf), max(splat(-kLargestHalf), x))); }

inline void store_head(HeadLayout head, const float* key, const float* value, uint16_t* page, int place) {
  uint16_t* key_lane = page + place / kLanes * kLanes * head.size + place % kLanes;
  uint16_t* value_row = page + head.values_offset() + place * head.padded_size;
  for (int i = 0; i < head.size; i += kLanes) {
    uint16_t halves[kLanes];
    store(halves, to_finite_half(load_up_to(head.size - i, key + i)));
    for (int lane = 0; lane < at_most(kLanes, head.size - i); ++lane) key_lane[(i + lane) * kLanes] = halves[lane];
    store(value_row + i, to_finite_half(load_up_to(head.size - i, value + i)));
  }
}

/// Scores a tile of queries against some vectors of keys in one page, while that page's values are fetched.
template <int Queries, int Vectors>
void score_keys(const AttentionPiece& piece, const float* queries, int first_key, TileScores& scores) {
  const int64_t size = piece.head.size;
  const uint16_t* keys = piece.pages[first_key / kPageTokens] + first_key % kPageTokens * size;
  const uint16_t* values = keys + piece.head.values_offset();
  F32 sums[Queries][Vectors] = {};
  add_products(sums, queries, size, size, [&](int64_t dimension, int v) {
    if (v * sizeof(U16) % kCacheLine == 0) prefetch<Cache::kL2>(values + (dimension * Vectors + v) * kLanes);
    return from_half(load<U16>(keys + (v * size + dimension) * kLanes));
  });
  QUERN_UNROLLED_FOR (int q = 0; q < Queries; ++q) {
    QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v)
      store(&scores[q][first_key + v * kLanes], sums[q][v] * piece.scale);
  }
}

/// Turns a query's scores into weights, with zeros from `visible` up to `keys`.
inline void weigh_scores(const HeadLayout& head, float* scores, int visible, int keys, float* partial) {
  const int whole = (visible - 1) / kLanes * kLanes;
  const I32 last_is_visible = lane_numbers() < visible - whole;
  F32 highest = last_is_visible ? load<F32>(scores + whole) : splat(-__builtin_inff());
  for (int i = 0; i < whole; i += kLanes) highest = max(highest, load<F32>(scores + i));
  const float peak = max_of_lanes(highest);

  F32 sum = last_is_visible ? exp2(load<F32>(scores + whole) - peak) : F32{};
  store(scores + whole, sum);
  for (int i = 0; i < whole; i += kLanes) {
    const F32 weights = exp2(load<F32>(scores + i) - peak);
    store(scores + i, weights);
    sum += weights;
  }
  for (int i = whole + kLanes; i < keys; i += kLanes) store(scores + i, F32{});
  partial[head.highest_score()] = peak;
  partial[head.weight_sum()] = sum_of_lanes(sum);
}

/// Sums some dimensions of the values by their weights, while the next span's keys are fetched.
template <int Queries, int Vectors>
void mix_values(const AttentionPiece& piece, const TileScores& weights, int keys, int first_dimension,
                float* partials) {
  const int64_t stride = piece.head.padded_size;
  F32 sums[Queries][Vectors] = {};
  for (int first = 0; first < keys; first += kPageTokens) {
    const uint16_t* values = piece.pages[first / kPageTokens] + piece.head.values_offset() + first_dimension;
    const uint16_t* next_keys = piece.next_pages[first / kPageTokens] + first_dimension * kPageTokens;
    add_products(sums, &weights[0][first], kSpanKeys, at_most(kPageTokens, keys - first), [&](int64_t key, int v) {
      if (v * sizeof(U16) % kCacheLine == 0) prefetch<Cache::kL2>(next_keys + (key * Vectors + v) * kLanes);
      return from_half(load<U16>(values + key * stride + v * kLanes));
    });
  }
  QUERN_UNROLLED_FOR (int q = 0; q < Queries; ++q) {
    QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v)
      store(partials + q * piece.head.partial_floats() + first_dimension + v * kLanes, sums[q][v]);
  }
}

inline void attend(const AttentionPiece& piece) {
  const HeadLayout head = piece.head;
  alignas(kCacheLine) TileScores scores;
  for_each_tile<kTileQueries>(piece.query_count, [&](int first, auto queries) {
    constexpr int kQueries = decltype(queries)::value;
    const int keys = piece.visible_keys[first + kQueries - 1];
    float* partials = piece.partials + first * head.partial_floats();
    for_each_tile<kTileVectors>((keys + kLanes - 1) / kLanes, [&](int vector, auto vectors) {
      score_keys<kQueries, vectors>(piece, piece.queries + first * head.size, vector * kLanes, scores);
    });
    for (int q = 0; q < kQueries; ++q) {
      weigh_scores(head, scores[q], piece.visible_keys[first + q], keys, partials + q * head.partial_floats());
    }
    for_each_tile<kTileVectors>(head.padded_size / kLanes, [&](int vector, auto vectors) {
      mix_values<kQueries, vectors>(piece, scores, keys, vector * kLanes, partials);
    });
  });
}

inline void merge_partial(HeadLayout head, float* total, const float* partial) {
  const F32 total_peak = splat(total[head.highest_score()]);
  const F32 partial_peak = splat(partial[head.highest_score()]);
  const F32 peak = max(total_peak, partial_peak);
  const F32 total_factor = exp2(total_peak - peak);
  const F32 partial_factor = exp2(partial_peak - peak);
  for (int i = 0; i < head.padded_size; i += kLanes) {
    store(total + i, fma(load<F32>(total + i), total_factor, load<F32>(partial + i) * partial_factor));
  }
  total[head.highest_score()] = peak[0];
  total[head.weight_sum()] =
      total[head.weight_sum()] * total_factor[0] + partial[head.weight_sum()] * partial_factor[0];
}

inline void finish_attention(HeadLayout head, const float* total, float* output) {
  const float factor = 1 / total[head.weight_sum()];
  for (int i = 0; i < head.size; i += kLanes) store_up_to(head.size - i, output + i, load<F32>(total + i) * factor);
}

}  // namespace quern::cpu::QUERN_TIER
