#pragma once

// Eight neighbouring values, as a tile holds them: in F16 if TILE_HALVES, and else in F32.

#include "backend/gpu/kernels/common.h"

#define OCTET_PIECES (TILE_HALVES ? 1 : 2)

typedef struct {
  uint4 pieces[OCTET_PIECES];
} Octet;

FUNCTION Octet make_octet(const float* x) {
  Octet octet;
#if TILE_HALVES
  octet.pieces[0] =
      piece_of(to_halves(x[0], x[1]), to_halves(x[2], x[3]), to_halves(x[4], x[5]), to_halves(x[6], x[7]));
#else
  octet.pieces[0] = piece_of(to_bits(x[0]), to_bits(x[1]), to_bits(x[2]), to_bits(x[3]));
  octet.pieces[1] = piece_of(to_bits(x[4]), to_bits(x[5]), to_bits(x[6]), to_bits(x[7]));
#endif
  return octet;
}

FUNCTION Octet load_octet(GLOBAL const uint4* pieces) {
  Octet octet;
  UNROLLED_FOR (int i = 0; i < OCTET_PIECES; ++i) octet.pieces[i] = pieces[i];
  return octet;
}
