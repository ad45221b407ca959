#include <algorithm>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

// A task's sums, and one slice of its input rows, share L2.
constexpr int kMaxTaskRows = 512;
constexpr int kMaxTaskColumns = 128;
constexpr int kTasksPerThread = 8;

/// Matmul and GatedMatmul: brings the input into the forms that the matrices want, then shares out strips.
class MatmulStep {
 public:
  MatmulStep(Buffer input, const std::optional<RmsNorm>& norm, Resources resources)
      : input_(input), norm_(norm), resources_(resources) {}

  void add_product(const Linear& linear, const Linear* gate, Buffer output, bool accumulate) {
    Product& product = products_.emplace_back(Product{bind(linear), std::nullopt, output, accumulate});
    if (gate != nullptr) product.gate = bind(*gate);

    Workspace& workspace = resources_.workspace;
    workspace.shared.need(prepared_row_bytes_ * workspace.max_rows());
    workspace.per_worker.need(Carver::room_for<float>(input_.width) + prepared_row_bytes_ +
                              Carver::room_for<float>(kMaxTaskRows * kMaxTaskColumns));
  }

  void operator()(Worker& worker, const Pass& pass) const {
    const int rows = pass.size();
    Carver scratch(resources_.workspace.per_worker.copy(worker.index()));
    auto* normalized = scratch.take<float>(input_.width);
    // One row is quicker for every worker to prepare than to wait for.
    uint8_t* prepared = rows == 1 ? scratch.take<uint8_t>(prepared_row_bytes_) : resources_.workspace.shared.copy(0);
    if (rows == 1) {
      prepare(0, rows, normalized, prepared);
    } else {
      worker.for_each(rows, [&](int64_t row) { prepare(row, rows, normalized, prepared); });
    }

    auto* sums = scratch.take<float>(kMaxTaskRows * kMaxTaskColumns);
    const int task_strips = strips_per_task(rows, worker.threads());
    int64_t groups = 0;
    for (const Product& product : products_) groups += ceil_div(product.main.matrix->strips, task_strips);
    const int64_t row_groups = ceil_div(rows, kMaxTaskRows);
    worker.for_each(groups * row_groups, [&](int64_t task) {
      int64_t group = task / row_groups;
      const Product* product = products_.data();
      for (; group * task_strips >= product->main.matrix->strips; ++product)
        group -= ceil_div(product->main.matrix->strips, task_strips);
      const auto first_strip = static_cast<int>(group * task_strips);
      const auto first_row = static_cast<int>(task % row_groups * kMaxTaskRows);
      const Tile tile{first_strip, std::min(task_strips, product->main.matrix->strips - first_strip), first_row,
                      std::min(kMaxTaskRows, rows - first_row)};
      compute(*product, tile, {prepared, rows}, sums);
    });
  }

 private:
  /// One form of the input. With n rows, it starts at n * offset and lies as [slice][row].
  struct Form {
    InputForm kind;
    int64_t offset;
  };
  struct Operand {
    const PackedMatrix* matrix;
    const std::vector<float>* bias;
    Form form;

    const float* bias_from(int column) const { return bias->empty() ? nullptr : bias->data() + column; }
  };
  struct Product {
    Operand main;
    std::optional<Operand> gate;
    Buffer output;
    bool accumulate;
  };
  struct Tile {
    int first_strip;
    int strips;
    int first_row;
    int rows;
  };
  struct Prepared {
    const uint8_t* data;
    int64_t rows;
  };

  Operand bind(const Linear& linear) {
    const PackedMatrix* matrix = resources_.weights.find(linear.weights);
    const InputForm& wanted = matrix->kernels->input;
    for (const Form& form : forms_) {
      if (form.kind.prepare == wanted.prepare) return {matrix, &linear.bias, form};
    }
    forms_.push_back({wanted, prepared_row_bytes_});
    prepared_row_bytes_ += ceil_div(input_.width, kSliceColumns) * wanted.slice_bytes;
    return {matrix, &linear.bias, forms_.back()};
  }

  void prepare(int64_t row, int64_t rows, float* normalized, uint8_t* prepared) const {
    const float* input = resources_.workspace.row(input_, row);
    if (norm_) {
      resources_.kernels.rms_norm(input, norm_->weights.data(), norm_->epsilon, input_.width, normalized);
      input = normalized;
    }
    for (const Form& form : forms_) {
      form.kind.prepare(input, input_.width, prepared + rows * form.offset + row * form.kind.slice_bytes,
                        rows * form.kind.slice_bytes);
    }
  }

  /// More strips reuse the input better, and fewer keep the threads even.
  int strips_per_task(int rows, int threads) const {
    if (rows <= kFewRows) return 1;
    int strips = 0;
    for (const Product& product : products_) strips += product.main.matrix->strips;
    const int most = kMaxTaskColumns / resources_.kernels.strip_rows / (products_.front().gate ? 2 : 1);
    return std::clamp(strips / (threads * kTasksPerThread), 1, most);
  }

  static void multiply(const Operand& operand, const Tile& tile, Prepared prepared, float* sums) {
    const int64_t slice_bytes = operand.form.kind.slice_bytes;
    operand.matrix->kernels->multiply({
        .weights = operand.matrix->strip(tile.first_strip),
        .strip_stride = operand.matrix->strip_stride,
        .strips = tile.strips,
        .columns = operand.matrix->columns,
        .inputs = prepared.data + prepared.rows * operand.form.offset + tile.first_row * slice_bytes,
        .slice_stride = prepared.rows * slice_bytes,
        .rows = tile.rows,
        .sums = sums,
    });
  }

  void compute(const Product& product, const Tile& tile, Prepared prepared, float* sums) const {
    const int first_column = tile.first_strip * resources_.kernels.strip_rows;
    const int columns = tile.strips * resources_.kernels.strip_rows;
    float* gate_sums = product.gate ? sums + columns * tile.rows : nullptr;
    if (product.gate) multiply(*product.gate, tile, prepared, gate_sums);
    multiply(product.main, tile, prepared, sums);
    resources_.kernels.finish_product({
        .sums = sums,
        .bias = product.main.bias_from(first_column),
        .gate_sums = gate_sums,
        .gate_bias = product.gate ? product.gate->bias_from(first_column) : nullptr,
        .accumulate = product.accumulate,
        .rows = tile.rows,
        .columns = std::min(columns, product.output.width - first_column),
        .output = resources_.workspace.row(product.output, tile.first_row) + first_column,
        .output_stride = product.output.width,
    });
  }

  Buffer input_;
  const std::optional<RmsNorm>& norm_;
  Resources resources_;
  std::vector<Form> forms_;
  int64_t prepared_row_bytes_ = 0;
  std::vector<Product> products_;
};

}  // namespace

Step make_step(const Matmul& op, Resources resources) {
  MatmulStep step(op.input, op.norm, resources);
  for (const Matmul::Product& product : op.products)
    step.add_product(product.linear, nullptr, product.output, product.accumulate);
  return step;
}

Step make_step(const GatedMatmul& op, Resources resources) {
  MatmulStep step(op.input, op.norm, resources);
  step.add_product(op.up, &op.gate, op.output, false);
  return step;
}

}  // namespace quern::cpu
