#pragma once

// Attention for many queries, in 16-bit integers.
//
// A span is first expanded from the cache to pairs of words. Every query, key, value and row of weights has its own
// step, chosen so that no sum can pass 2^31. So a query's result does not depend on the other queries.

#include "backend/cpu/kernels/softmax.h"
#include "backend/cpu/kernels/words.h"

namespace quern::cpu::QUERN_TIER {

class WordAttention {
  static constexpr float kLargestValue = 8191;
  static constexpr float kLargestWeight = 32767;
  /// Leaves room for each weight's rounding.
  static constexpr float kLargestWeightSum = 0x1p31F / (kLargestValue + 1) - kSpanKeys;
  static constexpr float kLeastSize = 0x1p-60F;

  using TileWeights = int32_t[kTileQueries][kSpanKeys / 2];

  /// The expanded span. Each tile's vectors lie in the order in which the products read them.
  struct Span {
    QUERN_INLINE explicit Span(const AttentionPiece& piece)
        : pairs(piece.head.padded_size / 2),
          key_steps(reinterpret_cast<float*>(piece.scratch)),
          value_steps(key_steps + kSpanKeys),
          keys(reinterpret_cast<int32_t*>(value_steps + kSpanKeys)),
          values(keys + kSpanKeys * pairs) {}

    /// [pair of dimensions][key of the tile]
    QUERN_INLINE int32_t* key_tile(int first_key) const { return keys + first_key * pairs; }
    /// [pair of keys][dimension of the tile]
    QUERN_INLINE int32_t* value_tile(int first_dimension) const { return values + first_dimension * (kSpanKeys / 2); }

    int pairs;
    float* key_steps;
    float* value_steps;
    int32_t* keys;
    int32_t* values;
  };

  /// The words, and then the step.
  static void prepare_query(const HeadLayout& head, const float* query, float* prepared) {
    prepared[head.padded_size / 2] = round_to_words(query, head.size, head.padded_size, prepared);
  }

  template <class Cached>
  static void expand_keys(const AttentionPiece& piece, const Span& span, KeyRange keys) {
    for (int first = keys.first / kTileKeys * kTileKeys; first < keys.end; first += kTileKeys) {
      const Cached page{piece.pages[first / kPageTokens], piece.head.padded_size};
      const int place = first % kPageTokens;
      F32 factors[kTileVectors] = {};
      for (int dimension = 0; dimension < page.size; ++dimension) {
        QUERN_UNROLLED_FOR (int v = 0; v < kTileVectors; ++v) {
          const F32 x = page.keys(place + v * kLanes, dimension);
          factors[v] = fma(x, x, factors[v]);
        }
      }
      QUERN_UNROLLED_FOR (int v = 0; v < kTileVectors; ++v) {
        const F32 steps = word_step(factors[v]);
        store(span.key_steps + first + v * kLanes, steps);
        factors[v] = 1 / steps;
      }
      int32_t* target = span.key_tile(first);
      for (int dimension = 0; dimension < page.size; dimension += 2, target += kTileKeys) {
        QUERN_UNROLLED_FOR (int v = 0; v < kTileVectors; ++v) {
          const auto words = [&](int offset) {
            return rounded_product(page.keys(place + v * kLanes, dimension + offset), factors[v]);
          };
          store(target + v * kLanes, pair_of(words(0), words(1)));
        }
      }
    }
  }

  template <class Cached>
  static void expand_values(const AttentionPiece& piece, const Span& span, KeyRange keys) {
    for (int key = 0; key < kSpanKeys; key += kLanes) store(span.value_steps + key, F32{});
    for (int first = keys.first / 2 * 2; first < keys.end; first += 2) {
      const Cached page{piece.pages[first / kPageTokens] + piece.head.values_offset, piece.head.padded_size};
      const int place = first % kPageTokens;
      F32 factors[2];
      QUERN_UNROLLED_FOR (int i = 0; i < 2; ++i) {
        F32 peak = splat(kLeastSize);
        for (int dimension = 0; dimension < page.size; dimension += kLanes)
          peak = max(peak, abs(page.values(place + i, dimension)));
        const float step = max_of_lanes(peak) / kLargestValue;
        if (first + i < keys.end) span.value_steps[first + i] = step;  // The one after may hold anything.
        factors[i] = splat(1 / step);
      }
      for_each_tile_of_dimensions(piece.head, [&](int dimension, auto vectors) {
        constexpr int kVectors = vectors;
        QUERN_UNROLLED_FOR (int v = 0; v < kVectors; ++v) {
          const auto words = [&](int i) {
            return rounded_product(page.values(place + i, dimension + v * kLanes), factors[i]);
          };
          store(span.value_tile(dimension) + (first / 2 * kVectors + v) * kLanes, pair_of(words(0), words(1)));
        }
      });
    }
  }

  template <int Queries>
  static void score_keys(const AttentionPiece& piece, const Span& span, int first_query, int first_key,
                         TileScores& scores) {
    const int64_t stride = piece.head.padded_size;
    const float* queries = piece.queries + first_query * stride;
    I32 sums[Queries][kTileVectors] = {};
    add_pair_products(sums, queries, stride, span.pairs, span.key_tile(first_key));
    QUERN_UNROLLED_FOR (int q = 0; q < Queries; ++q) {
      const float step = queries[q * stride + span.pairs] * piece.scale;
      QUERN_UNROLLED_FOR (int v = 0; v < kTileVectors; ++v) {
        store(&scores[q][first_key + v * kLanes],
              to_float(sums[q][v]) * load<F32>(span.key_steps + first_key + v * kLanes) * step);
      }
    }
  }

  /// Folds the values' steps into a query's weights and rounds them to words. Returns the step of those.
  static float round_weights(const Span& span, KeyRange keys, float* weights, int32_t* words) {
    const int first = keys.first / kLanes * kLanes;
    F32 sum = {};
    F32 peak = splat(kLeastSize * kLeastSize);
    for (int i = first; i < keys.end; i += kLanes) {
      const F32 scaled = load<F32>(weights + i) * load<F32>(span.value_steps + i);
      store(weights + i, scaled);
      sum += scaled;
      peak = max(peak, scaled);
    }
    const float step = max(splat(max_of_lanes(peak) / kLargestWeight), splat(sum_of_lanes(sum) / kLargestWeightSum))[0];
    const F32 factor = splat(1 / step);
    for (int i = first; i < keys.end; i += kLanes)
      store(words + i / 2, narrow_to_words(rounded_product(load<F32>(weights + i), factor)));
    return step;
  }

  template <int Queries, int Vectors>
  static void mix_values(const AttentionPiece& piece, const Span& span, const TileWeights& weights, const float* steps,
                         KeyRange keys, int first_dimension, float* partials) {
    const int first = keys.first / 2;
    I32 sums[Queries][Vectors] = {};
    add_pair_products(sums, &weights[0][first], kSpanKeys / 2, (keys.end + 1) / 2 - first,
                      span.value_tile(first_dimension) + first * Vectors * kLanes);
    const int stride = piece.head.partial_floats();
    QUERN_UNROLLED_FOR (int q = 0; q < Queries; ++q) {
      QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v)
        store(partials + q * stride + first_dimension + v * kLanes, to_float(sums[q][v]) * steps[q]);
    }
  }

  template <int Queries>
  static void attend_with_tile(const AttentionPiece& piece, const Span& span, int first_query) {
    alignas(kCacheLine) TileScores scores;
    alignas(kCacheLine) TileWeights weights;
    float steps[Queries];
    const KeyRange keys = keys_of(piece, first_query, Queries);
    for (int key = keys.first / kTileKeys * kTileKeys; key < keys.end; key += kTileKeys)
      score_keys<Queries>(piece, span, first_query, key, scores);
    for (int q = 0; q < Queries; ++q) weigh_scores(piece, first_query + q, keys, scores[q]);
    for (int q = 0; q < Queries; ++q) steps[q] = round_weights(span, keys, scores[q], weights[q]);
    float* partials = piece.partials + first_query * piece.head.partial_floats();
    for_each_tile_of_dimensions(piece.head, [&](int first, auto vectors) {
      mix_values<Queries, vectors>(piece, span, weights, steps, keys, first, partials);
    });
  }

  static void attend(const AttentionPiece& piece) {
    const Span span(piece);
    const KeyRange keys = keys_of(piece, 0, piece.query_count);
    with_cache_format(piece.head.formats.keys, [&]<class Cached>(Cached) { expand_keys<Cached>(piece, span, keys); });
    with_cache_format(piece.head.formats.values,
                      [&]<class Cached>(Cached) { expand_values<Cached>(piece, span, keys); });
    for_each_tile<kTileQueries>(piece.query_count,
                                [&](int first, auto queries) { attend_with_tile<queries>(piece, span, first); });
  }

 public:
  static constexpr AttentionKernels kKernels{prepare_query, attend};
};

}  // namespace quern::cpu::QUERN_TIER
