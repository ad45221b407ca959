#pragma once

// Reads reordered weights. A unit is UNIT_WEIGHTS weights of one row: the file's own bytes, padded to UNIT_WORDS. In a
// strip, the rows' units are interleaved 16 bytes at a time, and their last few words one at a time. So an item loads
// a unit into registers, and the format's own functions decode it there, with every index known to the compiler.

#include "backend/gpu/kernels/common.h"

#define UNIT_CHUNKS (UNIT_WEIGHTS / kChunk)
#define STRIP_UNIT_WORDS (kStripRows * UNIT_WORDS)

typedef struct {
  uint32_t words[UNIT_WORDS];
} Unit;

/// The compiler drops the loads of words that are never used.
FUNCTION Unit load_unit(GLOBAL const uint32_t* strip, int index, int row) {
  GLOBAL const uint32_t* words = strip + index * STRIP_UNIT_WORDS;
  Unit unit;
  UNROLLED_FOR (int i = 0; i < UNIT_WORDS / 4; ++i)
    store_words(((GLOBAL const uint4*)words)[i * kStripRows + row], unit.words + 4 * i);
  UNROLLED_FOR (int i = UNIT_WORDS / 4 * 4; i < UNIT_WORDS; ++i) unit.words[i] = words[i * kStripRows + row];
  return unit;
}

#if STORAGE == kBlocks

/// In each half, weight = scale * level + offset.
typedef struct {
  uint32_t levels[kChunk / 4];  ///< signed bytes
  float scales[2];
  float offsets[2];
} Chunk;

#ifdef GRID
TABLE uint32_t kGrid[] = {GRID};
#endif

FUNCTION uint32_t decode_levels(const uint8_t* block, int quad) {
#ifdef CODES
  uint32_t codes = CODES(block, quad);
#else
  uint32_t codes = 0;
#endif
#ifdef GRID
  codes = point_codes(kGrid[POINT(block, 4 * quad / RUN_WEIGHTS)], 4 * quad % RUN_WEIGHTS, codes);
#endif
#ifdef LEVELS
  const uint32_t table[4] = {LEVELS};
  return look_up_bytes(codes, table);
#else
  return ZERO == 128 ? codes ^ 0x80808080U : ZERO == 0 ? codes : codes_less_zero(codes, ZERO);
#endif
}

/// `index` must be a constant.
FUNCTION Chunk decode_chunk(const Unit* unit, int index) {
  const uint8_t* block = (const uint8_t*)unit->words + index * kChunk / BLOCK_WEIGHTS * BLOCK_BYTES;
  const int first = index * kChunk % BLOCK_WEIGHTS;
  Chunk chunk;
  UNROLLED_FOR (int quad = 0; quad < kChunk / 4; ++quad) chunk.levels[quad] = decode_levels(block, first / 4 + quad);
  UNROLLED_FOR (int side = 0; side < 2; ++side) {
    const GroupScales group = SCALES(block, (first + side * kChunk / 2) / GROUP_WEIGHTS);
    const float scale =
        SCALE_IS_EXPONENT ? from_bits(max((uint32_t)group.scale << 23, 1U << 22)) : from_half(group.scale);
    chunk.scales[side] = SCALE_UNIT * scale * group.sub_scale;
    chunk.offsets[side] = HAS_OFFSET ? from_half(group.offset) * group.sub_offset : 0;
  }
  return chunk;
}

FUNCTION float chunk_weight(const Chunk* chunk, int index) {
  const int side = index / (kChunk / 2);
  return fma(chunk->scales[side], byte_to_float(chunk->levels[index / 4], index % 4), chunk->offsets[side]);
}

#else

typedef struct {
  uint32_t words[UNIT_WORDS / UNIT_CHUNKS];
} Chunk;

FUNCTION Chunk decode_chunk(const Unit* unit, int index) {
  Chunk chunk;
  UNROLLED_FOR (int i = 0; i < UNIT_WORDS / UNIT_CHUNKS; ++i)
    chunk.words[i] = unit->words[index * (UNIT_WORDS / UNIT_CHUNKS) + i];
  return chunk;
}

FUNCTION float chunk_weight(const Chunk* chunk, int index) {
#if STORAGE == kF32
  return from_bits(chunk->words[index]);
#else
  return widen(chunk->words, index, STORAGE);
#endif
}

#endif

/// Goes through a unit's places, and runs its statement for the one that equals `index`. Given a plain test for
/// equality, compilers would put the variable in place of the constant.
#define FOR_PLACE_AT(place, index)                           \
  UNROLLED_FOR (int place = 0; place < UNIT_CHUNKS; ++place) \
    if (1U << (index) >> place & 1)

/// Neighbouring items should want the same one, since each place is a branch.
FUNCTION Chunk pick_chunk(const Unit* unit, int index) {
  Chunk chunk;
  FOR_PLACE_AT (place, index) chunk = decode_chunk(unit, place);
  return chunk;
}

/// Likewise, but loads only the words that the chunk needs. If compilers can see that `place` has few bits, they switch
/// on an integer that narrow, which not every runtime handles.
FUNCTION Chunk load_chunk(GLOBAL const uint32_t* strip, int index, int place, int row) {
  Chunk chunk;
  FOR_PLACE_AT (known, place) {
    const Unit unit = load_unit(strip, index, row);
    chunk = decode_chunk(&unit, known);
  }
  return chunk;
}

/// A kernel's first parameters. A stack of matrices that is larger than one allocation takes a launch for each part.
#define WEIGHT_PARAMETERS GLOBAL const uint32_t *weights, int first_strip, int end_strip, int units
#define HOLDS_STRIP(strip) ((strip) >= first_strip && (strip) < end_strip)
#define STRIP(strip) (weights + (int64_t)((strip) - first_strip) * units * STRIP_UNIT_WORDS)
