#pragma once

// The parts of a matrix product that the dense and the expert steps share.

#include <optional>

#include "backend/cpu/steps.h"

namespace quern::cpu {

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
  int slices() const { return static_cast<int>(ceil_div(width_, kSliceColumns)); }
  int64_t row_bytes() const { return row_bytes_; }

  /// `input` is the whole row.
  void prepare(const float* input, PreparedRows target, int64_t row, int first_slice, int end_slice) const;
  void copy_row(PreparedRows in, int64_t from, int64_t to) const;

 private:
  int width_;
  std::vector<Form> forms_;
  int64_t row_bytes_ = 0;
};

/// A matrix, or a gated pair of them, and what becomes of the result.
class Product {
 public:
  using Tile = ProductDivision::Tile;
  struct Finish {
    const Linear* gate = nullptr;
    Activation activation = Activation::kIdentity;
    float soft_cap = 0;
    bool accumulate = false;
  };

  Product(const Linear& linear, const Finish& finish, InputForms& forms, const Resources& resources);

  /// Adds some rows to a list of jobs, within its last one if they can be. `output` has a row for each of the input's.
  void add_job(std::span<ProductJob>& jobs, float* output, int first_row, int rows, bool is_prompt) const;
  ProductDivision::Shape shape() const;
  int slices() const { return static_cast<int>(ceil_div(operands_[0].matrix->columns, kSliceColumns)); }

  /// The most that multiply() needs as its `panel`, where it packs weights that are only in the file.
  int64_t panel_bytes() const;

  /// The tile's sums over some slices of the input. Each strip has shape().strip_columns of them for each row.
  void multiply(const Tile& tile, int first_slice, int end_slice, PreparedRows input, uint8_t* panel,
                float* sums) const;
  void finish(const Tile& tile, const float* sums) const;

 private:
  struct Operand {
    const PackedMatrix* matrix;
    const float* bias;
    InputForms::Form form;
    std::optional<InputForms::Form> prompt_form;

    const float* bias_from(int column) const { return bias == nullptr ? nullptr : bias + column; }
  };

  const Kernels* kernels_;
  bool may_pair_;
  const PackedWeights* weights_;
  std::vector<Operand> operands_;  ///< any gate comes first
  Finish finish_;
};

/// Shares out the jobs of a step, whose products have the same input.
class ProductRunner {
 public:
  explicit ProductRunner(const Resources& resources) : resources_(resources) {}

  /// Sets aside the scratch that this product's jobs need.
  void admit(const Product& product) const;

  /// Every worker passes its own copy of the same jobs.
  void run(Worker& worker, std::span<ProductJob> jobs, PreparedRows input) const;

 private:
  struct Memory {
    float* sums;
    uint8_t* panel;
  };

  void run_by_slices(Worker& worker, const ProductDivision& division, const Product& any, PreparedRows input,
                     const Memory& memory) const;

  Resources resources_;
};

/// A buffer's row, or if there is a norm, its normalized copy in `scratch`.
const float* normalized_row(const Resources& resources, Buffer input, int64_t row, const std::optional<RmsNorm>& norm,
                            float* scratch);

}  // namespace quern::cpu
