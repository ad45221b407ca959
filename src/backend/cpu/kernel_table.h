#pragma once

// What a tier of CPU kernels offers. Kernels allocate nothing and schedule nothing: they compute the piece that they
// are given. A row's result never depends on which other rows are in that piece.

#include <cstdint>

#include "ops/activation.h"
#include "ops/backend.h"
#include "quant/formats.h"

namespace quern::cpu {

constexpr int kCacheLine = 64;

/// Matrix products take their input this many columns at a time.
constexpr int kSliceColumns = 256;

/// Up to this many rows, a product is bound by reading the weights.
constexpr int kFewRows = 4;

/// Attention takes keys this many pages at a time, counted from position 0.
constexpr int kSpanPages = 4;
constexpr int kSpanKeys = kSpanPages * kPageTokens;

/// Heads and the delta rule's state are padded to a multiple of this: a Q8_0 block, and two of the widest vectors.
constexpr int kHeadPadding = 32;

/// The most rows that the delta rule's kernel takes at once.
constexpr int kMaxDeltaRows = 6;

/// Some strips of a packed matrix, times some prepared input rows.
struct MatrixPiece {
  const uint8_t* weights;
  int64_t strip_stride;  ///< in bytes
  int strips;
  int columns;
  const uint8_t* inputs;  ///< [slice][row]
  int64_t slice_stride;   ///< in bytes
  int rows;
  /// The result, as [strip][row][place in the strip]. Each slice's sum is rounded on its own, and they add up in order.
  float* sums;
  bool may_pair;  ///< Tier::adds_are_free; the sums are the same either way
};

/// The form in which a matrix wants its input. Formats with the same `prepare` can share one prepared input.
struct InputForm {
  int slice_bytes;
  void (*prepare)(const float* row, int columns, uint8_t* first_slice, int64_t slice_stride);
};

struct Multiplier {
  InputForm input;
  void (*multiply)(const MatrixPiece& piece);
};

/// For one weight format. A strip is Kernels::strip_rows rows of a matrix, interleaved so that each is a vector lane.
struct MatrixKernels {
  int packed_block_bytes;  ///< of a strip, for each block of a row
  int packed_slice_bytes;  ///< more, for each slice
  /// `rows` may be fewer than a strip's, and the last then stands in for the others.
  void (*pack)(const uint8_t* source, int64_t row_bytes, int rows, int columns, uint8_t* strip);
  void (*unpack_row)(const uint8_t* strip, int row, int columns, float* weights);
  Multiplier usual;
  Multiplier for_prompts;  ///< none, or one that is quicker for many rows, with other rounding
};

/// Turns a MatrixPiece's sums into columns of an output buffer.
struct Epilogue {
  const float* sums;
  const float* bias;       ///< may be null
  bool is_gated;           ///< whether each strip of sums follows one that gates it through `activation`
  const float* gate_bias;  ///< may be null
  Activation activation;
  float soft_cap;  ///< 0 for none
  bool accumulate;
  int rows;
  int columns;
  float* output;
  int64_t output_stride;
};

/// One head's part of a cache page: its keys and then its values, in the tier's own order.
struct HeadLayout {
  int size;
  int padded_size;
  CacheFormats formats;
  int values_offset;  ///< in bytes
  int page_bytes;

  /// A partial result is a weighted sum of values, then the highest score and the sum of the weights.
  constexpr int partial_floats() const { return padded_size + kCacheLine / sizeof(float); }
  constexpr int highest_score() const { return padded_size; }
  constexpr int weight_sum() const { return padded_size + 1; }
};

/// Of a padded head, in multiples of kHeadPadding.
struct Dimensions {
  int first;
  int count;
};

/// Of a span's keys.
struct KeyRange {
  int first;
  int end;
};

/// Queries of one cached head, against one span of its keys. A key's weight is 2 to the power of its score.
struct AttentionPiece {
  HeadLayout head;
  const float* queries;  ///< prepared, and head.padded_size floats apart
  int query_count;
  float scale;              ///< score = scale * (query . key)
  float soft_cap;           ///< on the score; 0 for none
  const KeyRange* visible;  ///< for each query: not empty, and neither end ever falls
  const uint8_t* pages[kSpanPages];
  const uint8_t* next_pages[kSpanPages];  ///< only prefetched
  uint8_t* scratch;                       ///< of attention_scratch_bytes()
  float* partials;                        ///< the result, one for each query
};

constexpr int attention_scratch_bytes(int padded_size) {
  return 2 * kSpanKeys * (padded_size * sizeof(int16_t) + sizeof(float));
}

struct AttentionKernels {
  void (*prepare_query)(const HeadLayout& head, const float* query, float* prepared);
  void (*attend)(const AttentionPiece& piece);
};

/// One position of some channels of a Convolution.
struct ConvolutionPiece {
  float* values;
  int channels;
  const float* weights;
  const float* bias;  ///< may be null
  float* latest;      ///< the input at position p is kept at tap p % taps
  int64_t tap_stride;
  int taps;
  int position;
  bool applies_silu;
};

/// Consecutive rows of one value head of a DeltaRule.
struct DeltaPiece {
  int rows;  ///< up to kMaxDeltaRows
  int key_size;
  int value_size;
  const float* keys_and_queries;  ///< [row][key, query][key_size], already scaled
  const float* values;
  int64_t values_stride;
  const float* betas;
  const float* decays;
  float* state;  ///< key_size times the padded value_size, in the tier's own order
  float* output;
  int64_t output_stride;
};

struct Kernels {
  int strip_rows;
  MatrixKernels matrix[kFormats.size()];  ///< in the order of kFormats
  void (*finish_product)(const Epilogue& epilogue);

  /// `output` may be `input`, here and below.
  void (*rms_norm)(const float* input, const float* weights, float epsilon, int size, float* output);
  /// output = factor * input + output_factor * output. With an output_factor of 0, the output is not read.
  void (*add_scaled)(const float* input, float factor, float output_factor, int size, float* output);
  void (*gate)(Activation activation, const float* gates, bool one_gate, int size, float* values);
  /// head[i] = head[i] * cosines[i] + partner(i) * sines[i], over 2 * pairs values.
  void (*rotate_adjacent)(float* head, const float* cosines, const float* sines, int pairs);
  void (*rotate_halves)(float* head, const float* cosines, const float* sines, int pairs);

  void (*store_head)(const HeadLayout& head, const float* key, const float* value, uint8_t* page, int place);
  AttentionKernels few_queries;
  AttentionKernels many_queries;  ///< quicker from a few dozen, with other rounding
  /// Folds the partial result of the next span into `total`.
  void (*merge_partial)(const HeadLayout& head, Dimensions dimensions, float* total, const float* partial);

  void (*convolve)(const ConvolutionPiece& piece);
  void (*apply_delta_rule)(const DeltaPiece& piece);

  /// NaN if any value is.
  float (*highest)(const float* values, int size);
  /// Where the first value that is not below `bar` stands. There must be one.
  int (*first_reaching)(const float* values, int size, float bar);
  /// The sum of e^((value - peak) * factor), where no value is above `peak`.
  float (*sum_exponentials)(const float* values, int size, float peak, float factor);

  // For measuring the machine's limits.
  /// Reads whole pages, as that many streams side by side.
  void (*only_read)(const uint8_t* bytes, int64_t size, int streams);
  /// Multiplies bytes in registers, and returns how many operations that was.
  int64_t (*only_multiply)(int rounds);
  /// The same, with an addition of bytes beside each multiplication.
  int64_t (*multiply_and_add)(int rounds);
};

}  // namespace quern::cpu
