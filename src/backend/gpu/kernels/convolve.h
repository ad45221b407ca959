// Convolution. An item takes one channel through a run, and a slot holds its latest values as [tap][channel].
// Grid: runs, and channels by groups.

#include "backend/gpu/kernels/common.h"

#define STEP 8  // rows that are read before any is written, so that their loads overlap

KERNEL void convolve(GLOBAL const PassRow* rows, GLOBAL const Run* runs, GLOBAL float* slots,
                     GLOBAL const float* weights, GLOBAL const float* bias, int applies_silu, GLOBAL float* channels,
                     int width) {
  const int channel = group_y() * GROUP + item();
  if (channel >= width) return;
  const Run run = runs[group_x()];
  const PassRow first = rows[run.first_row];
  GLOBAL float* state = slots + (int64_t)first.slot * TAPS * width + channel;
  channels += (int64_t)run.first_row * width + channel;
  float taps[TAPS];
  float latest[TAPS];
  UNROLLED_FOR (int tap = 0; tap < TAPS; ++tap) {
    taps[tap] = weights[tap * width + channel];
    latest[tap] = first.position == 0 ? 0 : state[tap * width];
  }
  for (int start = 0; start < run.rows; start += STEP) {
    float inputs[STEP];
    UNROLLED_FOR (int i = 0; i < STEP; ++i)
      inputs[i] = start + i < run.rows ? channels[(int64_t)(start + i) * width] : 0;
    UNROLLED_FOR (int i = 0; i < STEP; ++i) {
      if (start + i >= run.rows) continue;
      float sum = bias ? bias[channel] : 0;
      UNROLLED_FOR (int tap = 0; tap < TAPS; ++tap) {
        latest[tap] = tap + 1 < TAPS ? latest[(tap + 1) % TAPS] : inputs[i];
        sum = fma(taps[tap], latest[tap], sum);
      }
      channels[(int64_t)(start + i) * width] = applies_silu ? sum * sigmoid(sum) : sum;
    }
  }
  UNROLLED_FOR (int tap = 0; tap < TAPS; ++tap) state[tap * width] = latest[tap];
}
