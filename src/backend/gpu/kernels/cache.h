#pragma once

// The cache's layout. A head has HEAD_SIZE values, padded with zeros to PADDED_SIZE. One head's keys in one page lie as
// [value / 8][token][8] and its values as [token / 8][value][8]. So an item that scores one key, or mixes one value,
// reads 8 terms of its sum at once, next to those of its neighbours. Q8_0 is kBlocks here, and its F16 scales follow
// its codes as [value / 32][token].

#include "backend/gpu/kernels/common.h"

#define PAGE_VALUES (kPageTokens * PADDED_SIZE)
#define PAGE_BYTES(storage) ((storage) == kBlocks ? PAGE_VALUES + PAGE_VALUES / kChunk * 2 : PAGE_VALUES * 2)

/// A kernel's first parameters.
#define CACHE_PARAMETERS                                                                                               \
  GLOBAL const PassRow *rows, GLOBAL const int *pages, GLOBAL uint8_t *keys, GLOBAL uint8_t *values, int cached_heads, \
      int window

/// Counts the heads of all pages.
#define HEAD_PAGE(row, position, head) \
  ((int64_t)pages[rows[row].pages[window > 0] + (uint32_t)(position) / kPageTokens] * cached_heads + (head))
#define KEY_PAGE(head_page) (keys + (head_page) * PAGE_BYTES(KEY_STORAGE))
#define VALUE_PAGE(head_page) (values + (head_page) * PAGE_BYTES(VALUE_STORAGE))

FUNCTION int oldest_seen(int position, int window) { return window == 0 ? 0 : max(0, position + 1 - window); }

/// Where 8 terms lie: a line has an octet for each token, or for each value.
typedef struct {
  int line;
  int place;
  int line_size;
} Spot;

FUNCTION Spot key_spot(int token, int value) {
  const Spot spot = {value >> 3, token, kPageTokens};
  return spot;
}

FUNCTION Spot value_spot(int token, int value) {
  const Spot spot = {token >> 3, value, PADDED_SIZE};
  return spot;
}

FUNCTION int octet_at(Spot spot) { return spot.line * spot.line_size + spot.place; }

/// Of an octet's `words`. A CPU would gather those that lie together, so there each has a line of its own.
FUNCTION int word_at(Spot spot, int word, int words) {
  return ON_CPU ? (spot.line * words + word) * spot.line_size + spot.place : octet_at(spot) * words + word;
}

FUNCTION int scale_index(int token, int value) { return PAGE_VALUES / 2 + (value >> 5) * kPageTokens + token; }

/// Of Q8_0, this gives only the codes.
FUNCTION void load_cached(int storage, GLOBAL const uint8_t* page, Spot spot, float* result) {
  const int count = storage == kBlocks ? 2 : 4;
  uint32_t words[4];
  if (ON_CPU || storage == kBlocks) {
    UNROLLED_FOR (int i = 0; i < count; ++i) words[i] = ((GLOBAL const uint32_t*)page)[word_at(spot, i, count)];
  } else {
    store_words(((GLOBAL const uint4*)page)[octet_at(spot)], words);
  }
  UNROLLED_FOR (int i = 0; i < 8; ++i)
    result[i] = storage == kBlocks ? byte_to_float(words[i / 4], i % 4) : widen(words, i, storage);
}

/// 8 values of one key.
FUNCTION void load_keys(GLOBAL const uint8_t* page, int token, int first_value, float* result) {
  load_cached(KEY_STORAGE, page, key_spot(token, first_value), result);
  if (KEY_STORAGE != kBlocks) return;
  const float scale = from_half(((GLOBAL const uint16_t*)page)[scale_index(token, first_value)]);
  UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] *= scale;
}

/// One value of 8 tokens. Those after the first `written` may hold anything, and are given as 0.
FUNCTION void load_values(GLOBAL const uint8_t* page, int first_token, int value, int written, float* result) {
  load_cached(VALUE_STORAGE, page, value_spot(first_token, value), result);
  if (VALUE_STORAGE == kBlocks) {
    uint32_t scales[4];
    store_words(((GLOBAL const uint4*)page)[scale_index(first_token, value) >> 3], scales);
    UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] *= widen(scales, i, kF16);
  }
  UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] = i < written ? result[i] : 0;
}
