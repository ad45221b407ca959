// DeltaRule. LANES neighbouring items hold one column of a head's matrix in registers, all through a run.
// Grid: runs, a head's items by groups, and value heads.

#include "backend/gpu/kernels/reduce.h"

#define ITEM_KEYS (KEY_SIZE / LANES)

FUNCTION float softplus(float x) { return fmax(x, 0.0F) + log1p(exp(-from_bits(magnitude_bits(x)))); }

KERNEL void delta_rule(GLOBAL const PassRow* rows, GLOBAL const Run* runs, GLOBAL float* slots,
                       GLOBAL const float* input, GLOBAL const float* betas, GLOBAL const float* decays,
                       GLOBAL const float* decay_rates, int key_heads, int value_heads, int value_size,
                       GLOBAL float* output) {
  const Run run = runs[group_x()];
  const PassRow first = rows[run.first_row];
  const int head = group_z();
  const uint32_t own = group_y() * GROUP + item();
  const int items = value_size * LANES;
  const bool has_column = (int)own < items;  // The others only take part in the exchanges.
  const int column = head * value_size + (has_column ? own / LANES : 0);
  const int first_key = head % key_heads * KEY_SIZE + own % LANES;
  const int input_width = 2 * key_heads * KEY_SIZE + value_heads * value_size;
  GLOBAL float* state = slots + ((int64_t)first.slot * value_heads + head) * KEY_SIZE * value_size + own;

  float matrix[ITEM_KEYS];
  UNROLLED_FOR (int i = 0; i < ITEM_KEYS; ++i) matrix[i] = has_column && first.position > 0 ? state[i * items] : 0;
  for (int row = run.first_row; row < run.first_row + run.rows; ++row) {
    GLOBAL const float* inputs = input + (int64_t)row * input_width;
    GLOBAL const float* query = inputs + first_key;
    GLOBAL const float* key = query + key_heads * KEY_SIZE;
    float recalled = 0;
    float key_squares = 0;
    UNROLLED_FOR (int i = 0; i < ITEM_KEYS; ++i) {
      recalled = fma(key[i * LANES], matrix[i], recalled);
      key_squares = fma(key[i * LANES], key[i * LANES], key_squares);
    }
    const float key_factor = rsqrt(reduce_lanes(kSum, key_squares, 1, LANES) + kLengthEpsilon);
    const float decay = exp(decay_rates[head] * softplus(decays[row * value_heads + head]));
    recalled = decay * key_factor * reduce_lanes(kSum, recalled, 1, LANES);
    const float value = inputs[2 * key_heads * KEY_SIZE + column];
    const float delta = key_factor * sigmoid(betas[row * value_heads + head]) * (value - recalled);
    float result = 0;
    float query_squares = 0;
    UNROLLED_FOR (int i = 0; i < ITEM_KEYS; ++i) {
      matrix[i] = fma(key[i * LANES], delta, decay * matrix[i]);
      result = fma(query[i * LANES], matrix[i], result);
      query_squares = fma(query[i * LANES], query[i * LANES], query_squares);
    }
    result = reduce_lanes(kSum, result, 1, LANES) *
             rsqrt((reduce_lanes(kSum, query_squares, 1, LANES) + kLengthEpsilon) * KEY_SIZE);
    if (has_column && own % LANES == 0) output[(int64_t)row * value_heads * value_size + column] = result;
  }
  UNROLLED_FOR (int i = 0; i < ITEM_KEYS; ++i) {
    if (has_column) state[i * items] = matrix[i];
  }
}
