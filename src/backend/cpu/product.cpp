#include "backend/cpu/product.h"

#include <algorithm>

namespace quern::cpu {
namespace {

constexpr int64_t kSumsBytes = sizeof(float) * kMaxTileRows * kMaxTileColumns;

}  // namespace

InputForms::Form InputForms::add(const InputForm& wanted) {
  for (const Form& form : forms_) {
    if (form.kind.prepare == wanted.prepare) return form;
  }
  forms_.push_back({wanted, row_bytes_});
  row_bytes_ += int64_t{slices()} * wanted.slice_bytes;
  return forms_.back();
}

void InputForms::prepare(const float* input, PreparedRows target, int64_t row, int first_slice, int end_slice) const {
  const int first = first_slice * kSliceColumns;
  for (const Form& form : forms_) {
    form.kind.prepare(input + first, std::min(width_, end_slice * kSliceColumns) - first,
                      form.row(target, row) + first_slice * form.slice_stride(target), form.slice_stride(target));
  }
}

void InputForms::copy_row(PreparedRows in, int64_t from, int64_t to) const {
  for (const Form& form : forms_) {
    for (int slice = 0; slice < slices(); ++slice) {
      const int64_t offset = slice * form.slice_stride(in);
      std::copy_n(form.row(in, from) + offset, form.kind.slice_bytes, form.row(in, to) + offset);
    }
  }
}

Product::Product(const Linear& linear, const Finish& finish, InputForms& forms, const Resources& resources)
    : kernels_(&resources.kernels), may_pair_(resources.adds_are_free), weights_(&resources.weights), finish_(finish) {
  for (const Linear* each : {finish.gate, &linear}) {
    if (each == nullptr) continue;
    const PackedMatrix* matrix = weights_->find(each->weights);
    operands_.push_back(
        {matrix, each->bias.empty() ? nullptr : each->bias.data(), forms.add(matrix->kernels->usual.input)});
    if (const Multiplier& other = matrix->kernels->for_prompts; other.multiply != nullptr)
      operands_.back().prompt_form = forms.add(other.input);
  }
}

void Product::add_job(std::span<ProductJob>& jobs, float* output, int first_row, int rows, bool is_prompt) const {
  is_prompt = is_prompt && (operands_.front().prompt_form || operands_.back().prompt_form);
  if (!jobs.empty() && jobs.back().product == this && jobs.back().is_prompt == is_prompt) {
    jobs.back().rows += rows;
  } else {
    jobs = {jobs.data(), jobs.size() + 1};
    jobs.back() = {this, output, operands_[0].matrix->strips, first_row, rows, is_prompt};
  }
}

ProductDivision::Shape Product::shape() const {
  return {static_cast<int>(operands_.size()) * kernels_->strip_rows, operands_[0].matrix->strip_stride};
}

int64_t Product::panel_bytes() const {
  return kMaxTileColumns / kernels_->strip_rows *
             std::max(operands_.front().matrix->strip_bytes, operands_.back().matrix->strip_bytes) +
         kStreamedTileBytes;
}

void Product::multiply(const Tile& tile, int first_slice, int end_slice, PreparedRows input, uint8_t* panel,
                       float* sums) const {
  const PackedMatrix& first = *operands_.front().matrix;
  const PackedMatrix& last = *operands_.back().matrix;
  const int first_column = first_slice * kSliceColumns;
  const int columns = std::min(first.columns, end_slice * kSliceColumns) - first_column;

  // Runs a kernel over some strips of `together` operands, which alternate.
  const auto run = [&](std::span<const Operand> together, int first_strip, int strips) {
    const Operand& operand = together.front();
    const bool is_prompt = tile.job->is_prompt && operand.prompt_form;
    const InputForms::Form& form = is_prompt ? *operand.prompt_form : operand.form;
    MatrixPiece piece{
        .weights = panel,
        .strip_stride = operand.matrix->strip_bytes,
        .strips = strips * static_cast<int>(together.size()),
        .columns = columns,
        .inputs = form.row(input, tile.first_row) + first_slice * form.slice_stride(input),
        .slice_stride = form.slice_stride(input),
        .rows = tile.rows,
        .sums = sums,
        .may_pair = may_pair_,
    };
    if (const uint8_t* end = weights_->strip(*together.back().matrix, first_strip + strips - 1)) {
      piece.weights = end - (piece.strips - 1) * piece.strip_stride + operand.matrix->packed_bytes(first_column);
    } else {
      for (int i = 0; i < piece.strips; ++i) {
        weights_->pack(*together[i % together.size()].matrix, first_strip + i / static_cast<int>(together.size()),
                       first_column, columns, panel + i * piece.strip_stride);
      }
    }
    (is_prompt ? operand.matrix->kernels->for_prompts : operand.matrix->kernels->usual).multiply(piece);
    sums += piece.strips * kernels_->strip_rows * tile.rows;
  };

  const bool is_one_stream = first.kernels == last.kernels &&
                             last.offset == first.offset + first.strip_stride - last.strip_bytes &&
                             first.strip_stride == std::ssize(operands_) * first.strip_bytes;
  if (is_one_stream) return run(operands_, tile.first_strip, tile.strips);
  for (int strip = tile.first_strip; strip < tile.first_strip + tile.strips; ++strip) {
    for (const Operand& operand : operands_) run({&operand, 1}, strip, 1);
  }
}

void Product::finish(const Tile& tile, const float* sums) const {
  const int first_column = tile.first_strip * kernels_->strip_rows;
  const int columns = tile.strips * kernels_->strip_rows;
  const int64_t width = operands_[0].matrix->rows;
  kernels_->finish_product({
      .sums = sums,
      .bias = operands_.back().bias_from(first_column),
      .is_gated = operands_.size() > 1,
      .gate_bias = operands_.front().bias_from(first_column),
      .activation = finish_.activation,
      .soft_cap = finish_.soft_cap,
      .accumulate = finish_.accumulate,
      .rows = tile.rows,
      .columns = std::min<int>(columns, width - first_column),
      .output = tile.job->output + tile.first_row * width + first_column,
      .output_stride = width,
  });
}

void ProductRunner::admit(const Product& product) const {
  resources_.workspace.own_sums.need(kSumsBytes + product.panel_bytes());
  int64_t tiles = 4 * resources_.crew.threads;  // More always keep the threads busy.
  resources_.workspace.shared_sums.need(sizeof(float) * tiles * product.slices() * product.shape().strip_columns *
                                        ProductDivision::kFinestRows);
}

void ProductRunner::run(Worker& worker, std::span<ProductJob> jobs, PreparedRows input) const {
  uint8_t* own = resources_.workspace.own_sums.copy(worker.index());
  const Memory memory{reinterpret_cast<float*>(own), own + kSumsBytes};
  const Product& any = *jobs.front().product;
  const ProductDivision division(jobs, any.shape(), resources_.crew);
  if (division.cuts_slices()) {
    run_by_slices(worker, division, any, input, memory);
  } else {
    worker.for_each(division.tiles(), [&](int64_t index) {
      const ProductDivision::Tile tile = division.tile(index);
      if (tile.strips == 0) return;
      tile.job->product->multiply(tile, 0, any.slices(), input, memory.panel, memory.sums);
      tile.job->product->finish(tile, memory.sums);
    });
  }
}

/// A kernel adds up its slices' sums in order, so doing that here gives the same bits.
void ProductRunner::run_by_slices(Worker& worker, const ProductDivision& division, const Product& any,
                                  PreparedRows input, const Memory& memory) const {
  const int slices = any.slices();
  const int columns = any.shape().strip_columns;
  const auto sums = [&](int64_t index, int slice, const ProductDivision::Tile& tile) {
    return reinterpret_cast<float*>(resources_.workspace.shared_sums.copy(0)) +
           (index * slices * ProductDivision::kFinestRows + slice * tile.rows) * columns;
  };
  for_each_part(worker, division.tiles(), slices, [&](int index, int first, int end) {
    const auto tile = division.tile(index);
    for (int slice = first; slice < end && tile.strips > 0; ++slice)
      tile.job->product->multiply(tile, slice, slice + 1, input, memory.panel, sums(index, slice, tile));
  });
  worker.for_each(division.tiles(), [&](int64_t index) {
    const auto tile = division.tile(index);
    if (tile.strips == 0) return;
    for (int slice = 0; slice < slices; ++slice)
      resources_.kernels.add_scaled(sums(index, slice, tile), 1, slice > 0 ? 1 : 0, tile.rows * columns, memory.sums);
    tile.job->product->finish(tile, memory.sums);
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
