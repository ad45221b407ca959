// Sorts routes by expert, and pads each expert's to whole tiles. Their order within an expert varies from run to run,
// but no result depends on it. Grid: one group.

#include "backend/gpu/kernels/common.h"

KERNEL void sort_routes(GLOBAL const Route* routes, int count, int tile_rows, GLOBAL Route* sorted, int room) {
  LOCAL_ARRAY(int, ends, EXPERTS);
  LOCAL_ARRAY(int, starts, EXPERTS + 1);
  for (int expert = item(); expert < EXPERTS; expert += GROUP) ends[expert] = 0;
  synchronize();
  for (int i = item(); i < count; i += GROUP) take_ticket(ends + routes[i].expert);
  synchronize();
  if (item() == 0) {
    starts[0] = 0;
    for (int expert = 0; expert < EXPERTS; ++expert) {
      starts[expert + 1] = starts[expert] + ((ends[expert] + tile_rows - 1) & -tile_rows);
      ends[expert] = starts[expert];
    }
  }
  synchronize();
  for (int i = item(); i < count; i += GROUP) sorted[take_ticket(ends + routes[i].expert)] = routes[i];
  synchronize();
  const Route padding = {-1, 0, 0};
  for (int expert = item(); expert < EXPERTS; expert += GROUP) {
    for (int i = ends[expert]; i < starts[expert + 1]; ++i) sorted[i] = padding;
  }
  for (int i = starts[EXPERTS] + item(); i < room; i += GROUP) sorted[i] = padding;
}
