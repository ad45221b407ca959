// Attention for a prompt. A group takes TILE_ROWS queries that share a cached head, and goes through the pages that any
// of them sees: one tile product scores a page's keys, the softmax is updated, and another mixes its values. A run's
// queries are counted by row, and then by the SHARING heads. A group writes VALUE_TILES tiles of their outputs.
// Grid: runs, their tiles of queries, and cached heads times OUTPUT_PARTS.

#include "backend/gpu/kernels/cache.h"

#define KEY_SLICES ((PADDED_SIZE + TILE_DEPTH - 1) / TILE_DEPTH)
#define PAGE_SLICES (kPageTokens / TILE_DEPTH)
#define SHARE_SCALE (TILE_HALVES ? 0x1p14F : 1)  // so that F16 keeps the many small shares of a long context
#define LEFT_VALUES TILE_VALUES(TILE_ROWS)

FUNCTION Octet octet_in_range(float* values) {
  UNROLLED_FOR (int i = 0; TILE_HALVES && i < 8; ++i) values[i] = limited(values[i], kLargestHalf);
  return make_octet(values);
}

/// Where a run's query starts, among the queries and in the output.
FUNCTION int64_t query_start(Run run, uint32_t query, int cached_head, int cached_heads) {
  return (((int64_t)(run.first_row + query / SHARING) * cached_heads + cached_head) * SHARING + query % SHARING) *
         HEAD_SIZE;
}

FUNCTION void put_queries(LOCAL TileValue* tile, GLOBAL const float* queries, Run run, int cached_head,
                          int cached_heads, int first_value) {
  for (uint32_t task = item(); task < TILE_ROWS * TILE_DEPTH / 8; task += GROUP) {
    const int line = task / (TILE_DEPTH / 8);
    const int place = task % (TILE_DEPTH / 8) * 8;
    const int query = min(group_y() * TILE_ROWS + line, run.rows * SHARING - 1);
    GLOBAL const float* source = queries + query_start(run, query, cached_head, cached_heads) + first_value + place;
    float octet[8];
    UNROLLED_FOR (int i = 0; i < 8; ++i) octet[i] = first_value + place + i < HEAD_SIZE ? source[i] : 0;
    put_octet(tile, TILE_ROWS, line, place, octet_in_range(octet));
  }
}

/// The right tile has a page's 64 keys, or 64 of its values, as lines. An item keeps to one of them.
#define OWN_LINE item_across(TILE_COLUMNS)
#define FOR_OWN_PLACES(place) \
  for (int place = 8 * item_down(TILE_COLUMNS); place < TILE_DEPTH; place += GROUP / TILE_COLUMNS * 8)

FUNCTION void put_keys(LOCAL TileValue* tile, GLOBAL const uint8_t* page, int first_value) {
  FOR_OWN_PLACES (place) {
    float values[8] = {0};
    Octet octet = make_octet(values);
    if (PADDED_SIZE % TILE_DEPTH == 0 || first_value + place < PADDED_SIZE) {
      if (TILE_HALVES && KEY_STORAGE == kF16) {
        octet = load_octet((GLOBAL const uint4*)page + octet_at(key_spot(OWN_LINE, first_value + place)));
      } else {
        load_keys(page, OWN_LINE, first_value + place, values);
        octet = octet_in_range(values);
      }
    }
    put_octet(tile, TILE_COLUMNS, OWN_LINE, place, octet);
  }
}

FUNCTION void put_values(LOCAL TileValue* tile, GLOBAL const uint8_t* page, int first_token, int first_value,
                         int written) {
  const int value = PADDED_SIZE % (VALUE_TILES * TILE_COLUMNS) == 0 ? first_value + OWN_LINE
                                                                    : min(first_value + OWN_LINE, PADDED_SIZE - 1);
  FOR_OWN_PLACES (place) {
    const int token = first_token + place;
    Octet octet;
    if (TILE_HALVES && VALUE_STORAGE == kF16 && written >= kPageTokens) {
      octet = load_octet((GLOBAL const uint4*)page + octet_at(value_spot(token, value)));
    } else {
      float values[8];
      load_values(page, token, value, written - token, values);
      octet = octet_in_range(values);
    }
    put_octet(tile, TILE_COLUMNS, OWN_LINE, place, octet);
  }
}

KERNEL void attend_tiles(CACHE_PARAMETERS, GLOBAL const float* queries, float scale, float soft_cap,
                         GLOBAL const Run* runs, GLOBAL const float* sinks, GLOBAL float* output) {
  LOCAL_ARRAY(TileValue, query_tiles, (HOLDS_QUERIES ? KEY_SLICES : 1) * LEFT_VALUES);
  LOCAL_ARRAY(TileValue, share_tiles, PAGE_SLICES * LEFT_VALUES);
  LOCAL_ARRAY(TileValue, cache_tile, TILE_VALUES(TILE_COLUMNS));
  LOCAL_ARRAY(float, by_lane, TILE_ROWS*(TILE_LANES + 1));
  LOCAL_ARRAY(float, peaks, TILE_ROWS);
  LOCAL_ARRAY(float, factors, TILE_ROWS);
  LOCAL_ARRAY(int, positions, TILE_ROWS);
  const Run run = runs[group_x()];
  const int first_query = group_y() * TILE_ROWS;
  const int last_query = min(first_query + TILE_ROWS, run.rows * SHARING) - 1;
  const int cached_head = (uint32_t)group_z() / OUTPUT_PARTS;
  const int first_value = (uint32_t)group_z() % OUTPUT_PARTS * VALUE_TILES * TILE_COLUMNS;
  const int oldest = oldest_seen(rows[run.first_row + min(first_query, last_query) / SHARING].position, window);
  const int newest = last_query < first_query ? -1 : rows[run.first_row + last_query / SHARING].position;

  if (item() < TILE_ROWS) {
    positions[item()] = rows[run.first_row + min(first_query + item(), last_query) / SHARING].position;
    peaks[item()] = kNoScore;
  }
  for (int slice = 0; HOLDS_QUERIES && slice < KEY_SLICES; ++slice)
    put_queries(query_tiles + slice * LEFT_VALUES, queries, run, cached_head, cached_heads, slice * TILE_DEPTH);
  float totals[ITEM_ROWS] = {0};
  float mixed[VALUE_TILES][ITEM_ROWS][ITEM_COLUMNS] = {{{0}}};
  float results[ITEM_ROWS][ITEM_COLUMNS];
  TileSums sums;

  for (int first_key = oldest & -kPageTokens; first_key <= newest; first_key += kPageTokens) {
    const int64_t head_page = HEAD_PAGE(run.first_row, first_key, cached_head);
    clear_tile(&sums);
#pragma unroll 1
    for (int slice = 0; slice < KEY_SLICES; ++slice) {
      if (!HOLDS_QUERIES) put_queries(query_tiles, queries, run, cached_head, cached_heads, slice * TILE_DEPTH);
      put_keys(cache_tile, KEY_PAGE(head_page), slice * TILE_DEPTH);
      synchronize();
      multiply_tile(&sums, query_tiles + (HOLDS_QUERIES ? slice : 0) * LEFT_VALUES, cache_tile);
      synchronize();
    }
    collect_tile(&sums, results);

    UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
      const int position = positions[tile_row(i)];
      float peak = kNoScore;
      UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
        const int key = first_key + tile_column(j);
        const float score = CAPS ? capped(scale * results[i][j], soft_cap) : scale * results[i][j];
        results[i][j] = key <= position && key >= oldest_seen(position, window) ? score : kUnseen;
        peak = fmax(peak, results[i][j]);
      }
      by_lane[tile_row(i) * (TILE_LANES + 1) + tile_lane()] = peak;
    }
    synchronize();
    if (item() < TILE_ROWS) {
      float peak = peaks[item()];
      for (int lane = 0; lane < TILE_LANES; ++lane) peak = fmax(peak, by_lane[item() * (TILE_LANES + 1) + lane]);
      factors[item()] = exp(peaks[item()] - peak);
      peaks[item()] = peak;
    }
    synchronize();
    UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
      totals[i] *= factors[tile_row(i)];
      UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
        const uint32_t token = tile_column(j);
        const float share = quick_exp(results[i][j] - peaks[tile_row(i)]);
        totals[i] += share;
        put_value(share_tiles + token / TILE_DEPTH * LEFT_VALUES, TILE_ROWS, tile_row(i), token % TILE_DEPTH,
                  SHARE_SCALE * share);
      }
    }

    UNROLLED_FOR (int tile = 0; tile < VALUE_TILES; ++tile) {
      clear_tile(&sums);
#pragma unroll 1
      for (int slice = 0; slice < PAGE_SLICES; ++slice) {
        put_values(cache_tile, VALUE_PAGE(head_page), slice * TILE_DEPTH, first_value + tile * TILE_COLUMNS,
                   newest + 1 - first_key);
        synchronize();
        multiply_tile(&sums, share_tiles + slice * LEFT_VALUES, cache_tile);
        synchronize();
      }
      collect_tile(&sums, results);
      UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
        UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j)
          mixed[tile][i][j] = fma(mixed[tile][i][j], factors[tile_row(i)], results[i][j]);
      }
    }
  }

  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) by_lane[tile_row(i) * (TILE_LANES + 1) + tile_lane()] = totals[i];
  synchronize();
  if (item() < TILE_ROWS) {
    float total =
        sinks ? exp(sinks[cached_head * SHARING + (uint32_t)(first_query + item()) % SHARING] - peaks[item()]) : 0;
    for (int lane = 0; lane < TILE_LANES; ++lane) total += by_lane[item() * (TILE_LANES + 1) + lane];
    factors[item()] = 1 / (SHARE_SCALE * total);
  }
  synchronize();
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    if (first_query + tile_row(i) > last_query) continue;
    GLOBAL float* head = output + query_start(run, first_query + tile_row(i), cached_head, cached_heads);
    UNROLLED_FOR (int tile = 0; tile < VALUE_TILES; ++tile) {
      UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
        const int value = first_value + tile * TILE_COLUMNS + tile_column(j);
        if (value < HEAD_SIZE) head[value] = mixed[tile][i][j] * factors[tile_row(i)];
      }
    }
  }
}
