#pragma once

// Attention for a few queries: two F32 matrix products over the cache as it lies.

#include "backend/cpu/kernels/softmax.h"

namespace quern::cpu::QUERN_TIER {

struct FloatAttention {
  static void prepare_query(const HeadLayout& head, const float* query, float* prepared) {
    __builtin_memcpy(prepared, query, head.size * sizeof(float));
  }

  /// For a loop that reads a tile's vectors in turn, to fetch as much from another place meanwhile.
  template <class Cached, int Vectors>
  QUERN_INLINE static void prefetch_in_step(const uint8_t* start, int64_t step, int vector) {
    constexpr int kVectorBytes = kLanes * Cached::kItemBytes;
    if (vector * kVectorBytes % kCacheLine == 0) prefetch<Cache::kL2>(start + (step * Vectors + vector) * kVectorBytes);
  }

  /// Scores a tile of queries against a tile of keys, while those keys' values are fetched.
  template <class Cached, int Queries>
  static void score_keys(const AttentionPiece& piece, int first_query, int first_key, TileScores& scores) {
    const int64_t size = piece.head.padded_size;
    const Cached page{piece.pages[first_key / kPageTokens], size};
    const int place = first_key % kPageTokens;
    const uint8_t* values = page.bytes + piece.head.values_offset + place * size * Cached::kItemBytes;
    F32 sums[Queries][kTileVectors] = {};
    add_products(sums, piece.queries + first_query * size, size, piece.head.size, [&](int64_t dimension, int v) {
      prefetch_in_step<Cached, kTileVectors>(values, dimension, v);
      return page.keys(place + v * kLanes, dimension);
    });
    QUERN_UNROLLED_FOR (int q = 0; q < Queries; ++q) {
      QUERN_UNROLLED_FOR (int v = 0; v < kTileVectors; ++v)
        store(&scores[q][first_key + v * kLanes], sums[q][v] * piece.scale);
    }
  }

  /// Sums some dimensions of the values by their weights, while the next span's keys are fetched.
  template <class Cached, int Queries, int Vectors>
  static void mix_values(const AttentionPiece& piece, const TileScores& weights, KeyRange keys, int first_dimension,
                         float* partials) {
    F32 sums[Queries][Vectors] = {};
    for (int first = keys.first, count = 0; first < keys.end; first += count) {
      const int place = first % kPageTokens;
      count = at_most(kPageTokens - place, keys.end - first);
      const Cached page{piece.pages[first / kPageTokens] + piece.head.values_offset, piece.head.padded_size};
      const uint8_t* next_keys =
          piece.next_pages[first / kPageTokens] + first_dimension * kPageTokens * Cached::kItemBytes;
      add_products(sums, &weights[0][first], kSpanKeys, count, [&](int64_t key, int v) {
        prefetch_in_step<Cached, Vectors>(next_keys, key, v);
        return page.values(place + key, first_dimension + v * kLanes);
      });
    }
    QUERN_UNROLLED_FOR (int q = 0; q < Queries; ++q) {
      QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v)
        store(partials + q * piece.head.partial_floats() + first_dimension + v * kLanes, sums[q][v]);
    }
  }

  template <int Queries>
  static void attend_with_tile(const AttentionPiece& piece, int first_query) {
    alignas(kCacheLine) TileScores scores;
    const KeyRange keys = keys_of(piece, first_query, Queries);
    with_cache_format(piece.head.formats.keys, [&]<class Cached>(Cached) {
      for (int key = keys.first / kTileKeys * kTileKeys; key < keys.end; key += kTileKeys)
        score_keys<Cached, Queries>(piece, first_query, key, scores);
    });
    for (int q = 0; q < Queries; ++q) weigh_scores(piece, first_query + q, keys, scores[q]);
    float* partials = piece.partials + first_query * piece.head.partial_floats();
    with_cache_format(piece.head.formats.values, [&]<class Cached>(Cached) {
      for_each_tile_of_dimensions(piece.head, [&](int first, auto vectors) {
        mix_values<Cached, Queries, vectors>(piece, scores, keys, first, partials);
      });
    });
  }

  static void attend(const AttentionPiece& piece) {
    for_each_tile<kTileQueries>(piece.query_count,
                                [&](int first, auto queries) { attend_with_tile<queries>(piece, first); });
  }

  static constexpr AttentionKernels kKernels{prepare_query, attend};
};

}  // namespace quern::cpu::QUERN_TIER
