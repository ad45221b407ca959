#pragma once

// Sums and peaks over a group. All of its items must make the same calls.

#include "backend/gpu/kernels/common.h"

enum { kSum, kPeak };

FUNCTION float combine(int how, float a, float b) { return how == kSum ? a + b : fmax(a, b); }

/// Over the items whose numbers differ only in the bits from `first_mask` up to `end_mask`, which is at most SUB_GROUP.
FUNCTION float reduce_lanes(int how, float value, int first_mask, int end_mask) {
#if SUB_GROUP > 1
  UNROLLED_FOR (int mask = first_mask; mask < end_mask; mask <<= 1) value = combine(how, value, exchange(value, mask));
#endif
  return value;
}

/// Takes GROUP floats of local memory.
FUNCTION float reduce_group(int how, float value, LOCAL float* shared) {
  enum { kTeam = SUB_GROUP > 1 ? SUB_GROUP : 16 };
  const bool leads_team = (item() & (kTeam - 1)) == 0;
  value = reduce_lanes(how, value, 1, SUB_GROUP);
#if SUB_GROUP == 1
  shared[item()] = value;
  synchronize();
  for (int i = 1; leads_team && i < kTeam; ++i) value = combine(how, value, shared[item() + i]);
#endif
  if (leads_team) shared[item()] = value;
  synchronize();
  value = shared[0];
  UNROLLED_FOR (int i = kTeam; i < GROUP; i += kTeam) value = combine(how, value, shared[i]);
  synchronize();
  return value;
}

/// What an RMS norm multiplies `size` values by, given this item's share of their squares.
FUNCTION float norm_factor(float squares, int size, float epsilon, LOCAL float* shared) {
  return rsqrt(reduce_group(kSum, squares, shared) / size + epsilon);
}

/// An item's share is every GROUP-th value.
FUNCTION float own_squares(GLOBAL const float* values, int size) {
  float squares = 0;
  for (int i = item(); i < size; i += GROUP) squares += values[i] * values[i];
  return squares;
}
