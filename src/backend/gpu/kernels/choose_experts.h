// Gives each row the routes to its `used` best experts, in order. Grid: rows.

#include "backend/gpu/kernels/common.h"

/// Orders as the floats do, and gives a NaN a place too, so that every rank has exactly one expert.
FUNCTION uint32_t order_of(float score) {
  const uint32_t bits = score == 0 ? 0 : to_bits(score);
  return bits >> 31 ? ~bits : bits | 0x80000000U;
}

KERNEL void choose_experts(GLOBAL const float* scores, int used, GLOBAL Route* routes) {
  LOCAL_ARRAY(uint32_t, orders, EXPERTS);
  for (int expert = item(); expert < EXPERTS; expert += GROUP)
    orders[expert] = order_of(scores[(int64_t)group_x() * EXPERTS + expert]);
  synchronize();
  for (int expert = item(); expert < EXPERTS; expert += GROUP) {
    const uint32_t order = orders[expert];
    int rank = 0;
    for (int other = 0; other < EXPERTS; ++other)
      rank += orders[other] > order || (orders[other] == order && other < expert);
    const Route route = {expert, group_x(), group_x() * used + rank};
    if (rank < used) routes[route.choice] = route;
  }
}
