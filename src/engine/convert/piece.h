#pragma once

#include <functional>
#include <optional>

#include "quant/tensor.h"

namespace quern::conversion {

/// For each index in the GGUF file, the stored one. Empty if they are the same.
using Order = std::function<int64_t(int64_t)>;

/// Consecutive rows of a GGUF tensor that come from one stored matrix. A vector counts as one weight a row.
struct Piece {
  Tensor stored;
  int64_t rows = 0;
  Order row_order;
  Order column_order;
  bool is_transposed = false;        ///< its rows are the stored columns
  std::optional<Tensor> exponents;   ///< makes it MXFP4: one for each block, whose codes `stored` holds two to a byte
  float (*adjust)(float) = nullptr;  ///< applied to each weight

  int64_t columns() const;
};

/// Matrix `index` of a tensor that is read as a stack of matrices of this size.
Tensor matrix_of(const Tensor& tensor, int64_t columns, int64_t rows, int64_t index = 0);

/// Hands `take` the piece's bytes in `format`, a chunk at a time. An MXFP4 piece stays MXFP4.
void encode_piece(const Piece& piece, const Format& format, const std::function<void(std::span<const uint8_t>)>& take);

}  // namespace quern::conversion
