// Sums a row's results from its experts, weighted by the softmax of their scores. Grid: rows, and columns by groups.

#include "backend/gpu/kernels/common.h"

KERNEL void mix_experts(GLOBAL const float* scores, int experts, GLOBAL const Route* routes, int used,
                        GLOBAL const float* expert_scales, GLOBAL const float* results, int accumulates,
                        GLOBAL float* output, int width) {
  const int column = group_y() * GROUP + item();
  if (column >= width) return;
  scores += (int64_t)group_x() * experts;
  routes += group_x() * used;
  float total = 0;
  float sum = 0;
  for (int rank = 0; rank < used; ++rank) {
    const Route route = routes[rank];
    const float weight = exp(scores[route.expert] - scores[routes[0].expert]);
    total += weight;
    sum = fma(weight * expert_scales[route.expert], results[(int64_t)route.choice * width + column], sum);
  }
  output += (int64_t)group_x() * width + column;
  *output = sum / total + (accumulates ? *output : 0);
}
