#include "backend/cpu/product.h"

#include <algorithm>

namespace quern::cpu {

InputForms::Form InputForms::add(const InputForm& wanted) {
  for (const Form& form : forms_) {
    if (form.kind.prepare == wanted.prepare) return form;
  }
  forms_.push_back({wanted, row_bytes_});
  row_bytes_ += ceil_div(width_, kSliceColumns) * wanted.slice_bytes;
  return forms_.back();
}

void InputForms::prepare(const float* input, PreparedRows target, int64_t row) const {
  for (const Form& form : forms_) form.kind.prepare(input, width_, form.row(target, row), form.slice_stride(target));
}

void InputForms::copy_row(PreparedRows in, int64_t from, int64_t to) const {
  for (const Form& form : forms_) {
    for (int64_t slice = 0; slice * kSliceColumns < width_; ++slice) {
      const int64_t offset = slice * form.slice_stride(in);
      std::copy_n(form.row(in, from) + offset, form.kind.slice_bytes, form.row(in, to) + offset);
    }
  }
}

Product::Operand::Operand(const Linear& linear, InputForms& forms, const Resources& resources)
    : matrix(resources.weights.find(linear.weights)),
      bias(linear.bias.empty() ? nullptr : linear.bias.data()),
      form(forms.add(matrix->kernels->input)) {}

void Product::Operand::multiply(const Tile& tile, PreparedRows input, float* sums) const {
  matrix->kernels->multiply({
      .weights = matrix->strip(tile.first_strip),
      .strip_stride = matrix->strip_stride,
      .strips = tile.strips,
      .columns = matrix->columns,
      .inputs = form.row(input, tile.first_row),
      .slice_stride = form.slice_stride(input),
      .rows = tile.rows,
      .sums = sums,
  });
}

Product::Product(const Linear& linear, const Finish& finish, InputForms& forms, const Resources& resources)
    : kernels_(&resources.kernels), main_(linear, forms, resources), finish_(finish) {
  if (finish.gate != nullptr) gate_.emplace(*finish.gate, forms, resources);
}

int Product::strips_per_task(int64_t all_strips, int rows, int threads) const {
  constexpr int64_t kStreamedTaskBytes = 96 << 10;  // a few microseconds' worth
  const int64_t most = rows <= kFewRows ? ceil_div(kStreamedTaskBytes, main_.matrix->strip_stride)
                                        : kMaxTaskColumns / kernels_->strip_rows / (gate_ ? 2 : 1);
  return static_cast<int>(std::clamp<int64_t>(all_strips / (threads * kTasksPerThread), 1, most));
}

void Product::compute(Tile tile, PreparedRows input, float* sums, float* output) const {
  const int end = std::min(strips(), tile.first_strip + tile.strips);
  tile.strips = tile.rows <= kFewRows ? 1 : end - tile.first_strip;
  for (; tile.first_strip < end; tile.first_strip += tile.strips) compute_whole(tile, input, sums, output);
}

void Product::compute_whole(const Tile& tile, PreparedRows input, float* sums, float* output) const {
  const int first_column = tile.first_strip * kernels_->strip_rows;
  const int columns = tile.strips * kernels_->strip_rows;
  const int64_t width = main_.matrix->rows;
  float* gate_sums = gate_ ? sums + columns * tile.rows : nullptr;
  if (gate_) gate_->multiply(tile, input, gate_sums);
  main_.multiply(tile, input, sums);
  kernels_->finish_product({
      .sums = sums,
      .bias = main_.bias_from(first_column),
      .gate_sums = gate_sums,
      .gate_bias = gate_ ? gate_->bias_from(first_column) : nullptr,
      .activation = finish_.activation,
      .soft_cap = finish_.soft_cap,
      .accumulate = finish_.accumulate,
      .rows = tile.rows,
      .columns = std::min<int>(columns, width - first_column),
      .output = output + tile.first_row * width + first_column,
      .output_stride = width,
  });
}

const float* normalized_row(const Resources& resources, Buffer input, int64_t row, const std::optional<RmsNorm>& norm,
                            float* scratch) {
  const float* values = resources.workspace.row(input, row);
  if (!norm) return values;
  const auto size = static_cast<int>(norm->weights.size());
  for (int first = 0; first < input.width; first += size)
    resources.kernels.rms_norm(values + first, norm->weights.data(), norm->epsilon, size, scratch + first);
  return scratch;
}

}  // namespace quern::cpu
