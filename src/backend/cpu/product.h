#pragma once

// The parts of a matrix product that the dense and the expert steps share.

#include <optional>

#include "backend/cpu/steps.h"

namespace quern::cpu {

// A task's sums, and one slice of its input rows, share L2.
constexpr int kMaxTaskRows = 512;
constexpr int kMaxTaskColumns = 128;

/// Memory for `rows` rows in all the forms of an InputForms.
struct PreparedRows {
  uint8_t* data;
  int64_t rows;
};

/// The forms in which some matrices want their common input.
class InputForms {
 public:
  /// With n rows, it starts at n * offset and lies as [slice][row].
  struct Form {
    InputForm kind;
    int64_t offset;

    uint8_t* row(PreparedRows in, int64_t index) const { return in.data + in.rows * offset + index * kind.slice_bytes; }
    int64_t slice_stride(PreparedRows in) const { return in.rows * kind.slice_bytes; }
  };

  explicit InputForms(int width) : width_(width) {}

  Form add(const InputForm& wanted);
  int64_t row_bytes() const { return row_bytes_; }

  void prepare(const float* input, PreparedRows target, int64_t row) const;
  void copy_row(PreparedRows in, int64_t from, int64_t to) const;

 private:
  int width_;
  std::vector<Form> forms_;
  int64_t row_bytes_ = 0;
};

/// A matrix, or a gated pair of them, and what becomes of the result.
class Product {
 public:
  struct Finish {
    const Linear* gate = nullptr;
    Activation activation = Activation::kIdentity;
    float soft_cap = 0;
    bool accumulate = false;
  };
  struct Tile {
    int first_strip;
    int strips;  ///< may reach past the matrix
    int first_row;
    int rows;  ///< up to kMaxTaskRows
  };

  Product(const Linear& linear, const Finish& finish, InputForms& forms, const Resources& resources);

  int strips() const { return main_.matrix->strips; }

  /// For a step of `all_strips` strips in all. More reuse the input better, and fewer keep the threads even.
  int strips_per_task(int64_t all_strips, int rows, int threads) const;

  /// `sums` has room for kMaxTaskRows * kMaxTaskColumns floats, and `output` has a row for each of the input's.
  void compute(Tile tile, PreparedRows input, float* sums, float* output) const;

 private:
  struct Operand {
    Operand(const Linear& linear, InputForms& forms, const Resources& resources);

    void multiply(const Tile& tile, PreparedRows input, float* sums) const;
    const float* bias_from(int column) const { return bias == nullptr ? nullptr : bias + column; }

    const PackedMatrix* matrix;
    const float* bias;
    InputForms::Form form;
  };

  void compute_whole(const Tile& tile, PreparedRows input, float* sums, float* output) const;

  const Kernels* kernels_;
  Operand main_;
  std::optional<Operand> gate_;
  Finish finish_;
};

/// A buffer's row, or if there is a norm, its normalized copy in `scratch`.
const float* normalized_row(const Resources& resources, Buffer input, int64_t row, const std::optional<RmsNorm>& norm,
                            float* scratch);

}  // namespace quern::cpu
