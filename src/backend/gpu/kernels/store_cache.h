// CacheStore. Grid: rows, and cached heads.

#include "backend/gpu/kernels/cache.h"

/// Values beyond a format's range are stored as its largest.
FUNCTION void store_value(int storage, GLOBAL const float* head, int value, int token, GLOBAL uint8_t* page, Spot spot,
                          int term) {
  const int index =
      storage == kBlocks ? 4 * word_at(spot, term / 4, 2) + term % 4 : 2 * word_at(spot, term / 2, 4) + term % 2;
  GLOBAL uint16_t* halves = (GLOBAL uint16_t*)page;
  const float x = value < HEAD_SIZE ? head[value] : 0;
  if (storage == kF16) halves[index] = to_half(limited(x, kLargestHalf));
  if (storage == kBF16) {
    const uint32_t bits = to_bits(limited(x, 0x1.fep127F));
    halves[index] = (uint16_t)(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
  if (storage == kBlocks) {
    const int first = value / kChunk * kChunk;
    uint32_t peak = 0;
    for (int i = first; i < min(first + kChunk, HEAD_SIZE); ++i) peak = max(peak, magnitude_bits(head[i]));
    const float scale = limited(from_bits(peak) / 127, kLargestHalf);
    page[index] = (uint8_t)(scale >= 0x1p-126F ? (int)round(limited(x * (1 / scale), 127)) : 0);
    if (value == first) halves[scale_index(token, value)] = to_half(scale);
  }
}

KERNEL void store_cache(CACHE_PARAMETERS, GLOBAL const float* new_keys, GLOBAL const float* new_values) {
  const int position = rows[group_x()].position;
  const int token = position % kPageTokens;
  const int64_t head_page = HEAD_PAGE(group_x(), position, group_y());
  const int64_t first = ((int64_t)group_x() * cached_heads + group_y()) * HEAD_SIZE;
  for (int value = item(); value < PADDED_SIZE; value += GROUP) {
    store_value(KEY_STORAGE, new_keys + first, value, token, KEY_PAGE(head_page), key_spot(token, value), value % 8);
    store_value(VALUE_STORAGE, new_values + first, value, token, VALUE_PAGE(head_page), value_spot(token, value),
                token % 8);
  }
}
