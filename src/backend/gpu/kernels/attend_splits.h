// Attention for single rows, whose keys are split among groups. A group takes HEADS queries that share a cached head,
// and every `splits`-th span of GROUP keys. Each item scores one key, and then mixes its own values.
// Grid: rows times splits, and sets of HEADS heads.

#include "backend/gpu/kernels/cache.h"
#include "backend/gpu/kernels/reduce.h"

#define ITEM_VALUES ((PADDED_SIZE + GROUP - 1) / GROUP)
#define TEAMS 8  // that each find the peak of some of a head's scores

/// A CPU takes a few items at a time through a whole page, in strides that its prefetcher does not follow. This reads
/// the page's lines in order first.
FUNCTION void preload(GLOBAL const volatile uint8_t* page, int bytes) {
  UNROLLED_FOR (int first = 0; first + 64 * GROUP <= bytes; first += 64 * GROUP) (void)page[first + 64 * item()];
}

/// For each head and split, `partials` gets the unscaled mix, and then its peak score and its total.
KERNEL void attend_splits(CACHE_PARAMETERS, GLOBAL const float* queries, float scale, float soft_cap,
                          GLOBAL const int* single_rows, int split_bits, GLOBAL float* partials) {
  LOCAL_ARRAY(float, own_queries, HEADS* PADDED_SIZE);
  LOCAL_ARRAY(float, shares, HEADS* GROUP);
  LOCAL_ARRAY(float, team_peaks, HEADS* TEAMS);
  const int single = group_x() >> split_bits;
  const int split = group_x() - (single << split_bits);
  const int row = single_rows[single];
  const int first_head = group_y() * HEADS;
  const int cached_head = (uint32_t)first_head / SHARING;
  const int newest = rows[row].position;
  const int oldest = oldest_seen(newest, window);

  queries += ((int64_t)row * cached_heads * SHARING + first_head) * HEAD_SIZE;
  float mixed[HEADS][ITEM_VALUES] = {{0}};
  float totals[HEADS] = {0};
  float peaks[HEADS];
  UNROLLED_FOR (int head = 0; head < HEADS; ++head) {
    peaks[head] = kNoScore;
    for (int i = item(); i < PADDED_SIZE; i += GROUP)
      own_queries[head * PADDED_SIZE + i] = i < HEAD_SIZE ? scale * queries[head * HEAD_SIZE + i] : 0;
  }
  synchronize();

  for (int first_key = (oldest & -kPageTokens) + split * GROUP; first_key <= newest; first_key += GROUP << split_bits) {
    const int key = first_key + item();
    GLOBAL const uint8_t* key_page =
        KEY_PAGE(HEAD_PAGE(row, min(first_key + item_down(kPageTokens) * kPageTokens, newest), cached_head));
    if (ON_CPU) {
      preload(key_page, PAGE_BYTES(KEY_STORAGE));
      preload(VALUE_PAGE(HEAD_PAGE(row, first_key, cached_head)), PAGE_BYTES(VALUE_STORAGE));
    }
    float scores[HEADS] = {0};
#pragma unroll 4
    for (int first = 0; first < PADDED_SIZE; first += 8) {
      float octet[8];
      load_keys(key_page, item_across(kPageTokens), first, octet);
      UNROLLED_FOR (int i = 0; i < 8; ++i) {
        UNROLLED_FOR (int head = 0; head < HEADS; ++head)
          scores[head] = fma(own_queries[head * PADDED_SIZE + first + i], octet[i], scores[head]);
      }
    }
    UNROLLED_FOR (int head = 0; head < HEADS; ++head) {
      scores[head] = key < oldest || key > newest ? kUnseen : CAPS ? capped(scores[head], soft_cap) : scores[head];
      shares[head * GROUP + item()] = scores[head];
    }
    synchronize();
    if (item() < HEADS * TEAMS) {
      float peak = kNoScore;
      UNROLLED_FOR (int i = 0; i < GROUP; i += TEAMS)
        peak = fmax(peak, shares[item_down(TEAMS) * GROUP + i + item_across(TEAMS)]);
      team_peaks[item()] = peak;
    }
    synchronize();
    UNROLLED_FOR (int head = 0; head < HEADS; ++head) {
      float peak = peaks[head];
      UNROLLED_FOR (int team = 0; team < TEAMS; ++team) peak = fmax(peak, team_peaks[head * TEAMS + team]);
      const float factor = exp(peaks[head] - peak);
      const float share = quick_exp(scores[head] - peak);
      peaks[head] = peak;
      shares[head * GROUP + item()] = share;
      totals[head] = fma(totals[head], factor, share);
      UNROLLED_FOR (int j = 0; j < ITEM_VALUES; ++j) mixed[head][j] *= factor;
    }
    synchronize();

    for (int page = 0; page < GROUP && first_key + page <= newest; page += kPageTokens) {
      GLOBAL const uint8_t* value_page = VALUE_PAGE(HEAD_PAGE(row, first_key + page, cached_head));
#pragma unroll 2
      for (int token = 0; token < kPageTokens; token += 8) {
        UNROLLED_FOR (int j = 0; j < ITEM_VALUES; ++j) {
          const int value = PADDED_SIZE % GROUP == 0 ? j * GROUP + item() : min(j * GROUP + item(), PADDED_SIZE - 1);
          float octet[8];
          load_values(value_page, token, value, newest + 1 - (first_key + page + token), octet);
          UNROLLED_FOR (int i = 0; i < 8; ++i) {
            UNROLLED_FOR (int head = 0; head < HEADS; ++head)
              mixed[head][j] = fma(shares[head * GROUP + page + token + i], octet[i], mixed[head][j]);
          }
        }
      }
    }
    synchronize();
  }

  UNROLLED_FOR (int head = 0; head < HEADS; ++head) {
    const int64_t index = (((int64_t)single * cached_heads * SHARING + first_head + head) << split_bits) + split;
    GLOBAL float* partial = partials + index * (HEAD_SIZE + 2);
    UNROLLED_FOR (int j = 0; j < ITEM_VALUES; ++j) {
      if (j * GROUP + item() < HEAD_SIZE) partial[j * GROUP + item()] = mixed[head][j];
    }
    const float total = reduce_group(kSum, totals[head], shares);
    if (item() == 0) {
      partial[HEAD_SIZE] = peaks[head];
      partial[HEAD_SIZE + 1] = total;
    }
  }
}
