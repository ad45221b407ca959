#include "engine/convert/piece.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/mapping.h"
#include "quant/encode.h"

namespace quern::conversion {
namespace {

constexpr int64_t kChunkWeights = 1 << 20;

using Rows = std::vector<int64_t>;  ///< as stored

void release_rows(const Tensor& matrix, const Rows& rows) {
  const auto [first, last] = std::ranges::minmax(rows);
  if (matrix.in_mapped_file) release_pages({matrix.row(first), matrix.row(last + 1)});
}

std::vector<float> read_rows(const Tensor& matrix, const Rows& rows) {
  const int64_t length = matrix.columns();
  std::vector<float> weights(rows.size() * length);
  for (size_t i = 0; i < rows.size(); ++i)
    decode(*matrix.format, matrix.row(rows[i]), std::span(weights).subspan(i * length, length));
  release_rows(matrix, rows);
  return weights;
}

std::vector<float> read_columns(const Tensor& matrix, const Rows& columns) {
  const auto [first, last] = std::ranges::minmax(columns);
  const int64_t length = matrix.rows();
  std::vector<float> weights(columns.size() * length);
  std::vector<float> stretch(last + 1 - first);
  for (int64_t row = 0; row < length; ++row) {
    decode(*matrix.format, matrix.row(row) + matrix.format->bytes(first), stretch);
    for (size_t i = 0; i < columns.size(); ++i) weights[i * length + row] = stretch[columns[i] - first];
  }
  release_rows(matrix, {0, length - 1});
  return weights;
}

void reorder_columns(const Piece& piece, std::vector<float>& weights) {
  const std::vector<float> stored = weights;
  const int64_t length = piece.columns();
  for (int64_t i = 0; i < std::ssize(weights); ++i)
    weights[i] = stored[i - i % length + piece.column_order(i % length)];
}

void check_range(std::span<const float> weights, const std::string& name, const Format& format) {
  const std::optional<float> weight = first_misfit(format, weights);
  if (!weight) return;
  if (!std::isfinite(*weight)) fail("tensor ", name, " holds ", *weight, ": the weights are damaged");
  fail("tensor ", name, " holds ", *weight, ", which overflows ", format.name, ": convert to BF16");
}

std::vector<uint8_t> encode_floats(const Piece& piece, const Rows& rows, const Format& format) {
  std::vector<float> weights = piece.is_transposed ? read_columns(piece.stored, rows) : read_rows(piece.stored, rows);
  if (piece.column_order) reorder_columns(piece, weights);
  if (piece.adjust != nullptr) std::ranges::transform(weights, weights.begin(), piece.adjust);
  check_range(weights, piece.stored.name, format);
  std::vector<uint8_t> bytes(format.bytes(std::ssize(weights)));
  encode(format, weights, bytes.data());
  return bytes;
}

/// A stored byte holds two neighbours. One of GGUF's holds a code from each half of the block.
std::vector<uint8_t> repack_mxfp4(const Tensor& codes, const Tensor& exponents, const Rows& rows) {
  constexpr int kHalf = kMXFP4.block_weights / 2;
  constexpr uint8_t kNotANumber = 255;
  std::vector<uint8_t> bytes;
  for (const int64_t row : rows) {
    const uint8_t* block = codes.row(row);
    for (const uint8_t exponent : std::span(exponents.row(row), exponents.columns())) {
      if (exponent == kNotANumber) fail("tensor ", exponents.name, " holds nan: the weights are damaged");
      bytes.push_back(exponent);
      for (int i = 0; i < kHalf; ++i) bytes.push_back(nibble(block, i) | nibble(block, kHalf + i) << 4);
      block += kHalf;
    }
  }
  release_rows(codes, rows);
  release_rows(exponents, rows);
  return bytes;
}

}  // namespace

int64_t Piece::columns() const {
  if (exponents) return 2 * stored.columns();
  return is_transposed ? stored.rows() : stored.columns();
}

Tensor matrix_of(const Tensor& tensor, int64_t columns, int64_t rows, int64_t index) {
  Tensor matrix = tensor;
  matrix.shape = {columns, rows};
  matrix.data += index * matrix.bytes();
  return matrix;
}

void encode_piece(const Piece& piece, const Format& format, const std::function<void(std::span<const uint8_t>)>& take) {
  const int64_t chunk = ceil_div(kChunkWeights, piece.columns());
  for (int64_t first = 0; first < piece.rows; first += chunk) {
    Rows rows(std::min(chunk, piece.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    if (piece.row_order) std::ranges::transform(rows, rows.begin(), piece.row_order);
    take(piece.exponents ? repack_mxfp4(piece.stored, *piece.exponents, rows) : encode_floats(piece, rows, format));
  }
}

}  // namespace quern::conversion
