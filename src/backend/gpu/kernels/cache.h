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
#define KEY_PAGE(head_page) (keys + (head_page)*PAGE_BYTES(KEY_STORAGE))
#define VALUE_PAGE(head_page) (values + (head_page)*PAGE_BYTES(VALUE_STORAGE))

FUNCTION int oldest_seen(int position, int window) { return window == 0 ? 0 : max(0, position + 1 - window); }

FUNCTION uint32_t key_octet(uint32_t token, uint32_t value) { return value / 8 * kPageTokens + token; }
FUNCTION uint32_t value_octet(uint32_t token, uint32_t value) { return token / 8 * PADDED_SIZE + value; }
FUNCTION uint32_t scale_index(uint32_t token, uint32_t value) {
  return PAGE_VALUES / 2 + value / kChunk * kPageTokens + token;
}

/// Of Q8_0, this gives only the codes.
FUNCTION void load_cached(int storage, GLOBAL const uint8_t* page, uint32_t octet, float* result) {
  uint32_t words[4];
  if (storage == kBlocks) {
    const uint64_t codes = ((GLOBAL const uint64_t*)page)[octet];
    UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] = byte_to_float((uint32_t)(codes >> 32 * (i / 4)), i % 4);
  } else {
    store_words(((GLOBAL const uint4*)page)[octet], words);
    UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] = widen(words, i, storage);
  }
}

/// 8 values of one key.
FUNCTION void load_keys(GLOBAL const uint8_t* page, int token, int first_value, float* result) {
  load_cached(KEY_STORAGE, page, key_octet(token, first_value), result);
  if (KEY_STORAGE != kBlocks) return;
  const float scale = from_half(((GLOBAL const uint16_t*)page)[scale_index(token, first_value)]);
  UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] *= scale;
}

/// One value of 8 tokens. Those after the first `written` may hold anything, and are given as 0.
FUNCTION void load_values(GLOBAL const uint8_t* page, int first_token, int value, int written, float* result) {
  load_cached(VALUE_STORAGE, page, value_octet(first_token, value), result);
  if (VALUE_STORAGE == kBlocks) {
    float scales[8];
    load_cached(kF16, page, scale_index(first_token, value) / 8, scales);
    UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] *= scales[i];
  }
  UNROLLED_FOR (int i = 0; i < 8; ++i) result[i] = i < written ? result[i] : 0;
}
