#pragma once

// What a tier of CPU kernels offers. Kernels allocate nothing and schedule nothing: they compute the piece that they
// are given. A row's result never depends on which other rows are in that piece.

#include <cstdint>

#include "ops/backend.h"
#include "quant/formats.h"

namespace quern::cpu {

constexpr int kCacheLine = 64;

/// Matrix products take their input this many columns at a time.
constexpr int kSliceColumns = 256;

/// Up to this many rows, a product is bound by reading the weights, and is best given one strip at a time.
constexpr int kFewRows = 4;

/// Attention takes keys this many pages at a time, counted from position 0.
constexpr int kSpanPages = 4;
constexpr int kSpanKeys = kSpanPages * kPageTokens;

/// Heads are padded to a multiple of the widest vector, in the cache's values and in attention's partial results.
constexpr int kWidestLanes = 16;

/// Some strips of a packed matrix, times some prepared input rows.
struct MatrixPiece {
  const uint8_t* weights;
  int64_t strip_stride;  ///< in bytes
  int strips;
  int columns;
  const uint8_t* inputs;  ///< [slice][row]
  int64_t slice_stride;   ///< in bytes
  int rows;
  float* sums;  ///< the result, as [strip][row][place in the strip]
};

/// The form in which a matrix wants its input. Formats with the same `prepare` can share one prepared input.
struct InputForm {
  int slice_bytes;
  void (*prepare)(const float* row, int columns, uint8_t* first_slice, int64_t slice_stride);
};

/// For one weight format. A strip is Kernels::strip_rows rows of a matrix, interleaved so that each is a vector lane.
struct MatrixKernels {
  int packed_block_bytes;  ///< of a strip, for each block of a row
  /// `rows` may be fewer than a strip's. The strip starts out zeroed.
  void (*pack)(const uint8_t* source, int rows, int columns, uint8_t* strip);
  void (*unpack_row)(const uint8_t* strip, int row, int columns, float* weights);
  InputForm input;
  void (*multiply)(const MatrixPiece& piece);
};

/// Turns a MatrixPiece's sums into columns of an output buffer.
struct Epilogue {
  const float* sums;
  const float* bias;       ///< may be null
  const float* gate_sums;  ///< if not null, the result is multiplied by silu(gate_sums + gate_bias)
  const float* gate_bias;  ///< may be null
  bool accumulate;
  int rows;
  int columns;
  float* output;
  int64_t output_stride;
};

/// One head's part of a cache page: F16 keys and values in the tier's own order.
struct HeadLayout {
  int size;
  int padded_size;

  constexpr int values_offset() const { return kPageTokens * size; }
  constexpr int page_halves() const { return kPageTokens * (size + padded_size); }
  /// A partial result is a weighted sum of values, then the highest score and the sum of the weights.
  constexpr int partial_floats() const { return padded_size + kWidestLanes; }
  constexpr int highest_score() const { return padded_size; }
  constexpr int weight_sum() const { return padded_size + 1; }
};

/// Queries of one cached head, against one span of its keys.
struct AttentionPiece {
  HeadLayout head;
  const float* queries;  ///< [query][head.size]
  int query_count;
  float scale;              ///< a key's weight is 2 to the power of scale * (query . key)
  const int* visible_keys;  ///< for each query, how many of the span's keys it sees: at least 1, and never falling
  const uint16_t* pages[kSpanPages];
  const uint16_t* next_pages[kSpanPages];  ///< only prefetched
  float* partials;                         ///< the result, one for each query
};

struct Kernels {
  int strip_rows;
  MatrixKernels matrix[kFormats.size()];  ///< in the order of kFormats
  void (*finish_product)(const Epilogue& epilogue);

  /// `output` may be `input`.
  void (*rms_norm)(const float* input, const float* weights, float epsilon, int size, float* output);
  /// head[i] = head[i] * cosines[i] + partner(i) * sines[i], over 2 * pairs values.
  void (*rotate_adjacent)(float* head, const float* cosines, const float* sines, int pairs);
  void (*rotate_halves)(float* head, const float* cosines, const float* sines, int pairs);

  void (*store_head)(HeadLayout head, const float* key, const float* value, uint16_t* page, int place);
  void (*attend)(const AttentionPiece& piece);
  /// Folds the partial result of the next span into `total`.
  void (*merge_partial)(HeadLayout head, float* total, const float* partial);
  void (*finish_attention)(HeadLayout head, const float* total, float* output);
};

}  // namespace quern::cpu
