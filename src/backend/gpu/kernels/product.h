#pragma once

// What the two kernels for products share. A result gets its bias if HAS_BIAS, and then its cap if CAPS. The output's
// old value is added to it if ACCUMULATES, and gates it by ACTIVATION if GATES.

#include "backend/gpu/kernels/weights.h"

/// Without routes, there is one matrix, and row r of the inputs gives row r of the output. With them, a route names its
/// expert's matrix, and the output has a row for each choice. So have the inputs, if `reads_choices`.
#define PRODUCT_PARAMETERS                                                                                \
  WEIGHT_PARAMETERS, GLOBAL const Route *routes, int reads_choices, int rows, GLOBAL const uint4 *inputs, \
      int input_pieces, GLOBAL const float *bias, float soft_cap, GLOBAL float *output, int width

#define MATRIX_STRIPS ((int)((uint32_t)(width + kStripRows - 1) / kStripRows))
#define INPUT_ROW(route) (reads_choices ? (route).choice : (route).row)

#define WRITE_RESULT(route, column, sum)                                                   \
  write_result((sum) + (HAS_BIAS ? bias[(route).expert * width + (column)] : 0), soft_cap, \
               output + (int64_t)(route).choice * width + (column))

/// Past the last row, it is padding that reads row 0.
FUNCTION Route route_at(GLOBAL const Route* routes, int index, int rows) {
  if (routes) return routes[index];
  const int row = index < rows ? index : 0;
  const Route plain = {index < rows ? 0 : -1, row, row};
  return plain;
}

FUNCTION void write_result(float result, float soft_cap, GLOBAL float* target) {
  if (CAPS) result = capped(result, soft_cap);
  *target = GATES ? activate(ACTIVATION, *target, result) : ACCUMULATES ? *target + result : result;
}
