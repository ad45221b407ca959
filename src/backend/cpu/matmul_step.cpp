#include <algorithm>

#include "backend/cpu/product.h"

namespace quern::cpu {
namespace {

/// Matmul and GatedMatmul: brings the input into the forms that the matrices want, then shares out strips.
class MatmulStep {
 public:
  MatmulStep(Buffer input, const std::optional<RmsNorm>& norm, Resources resources)
      : input_(input), norm_(norm), resources_(resources), forms_(input.width) {}

  void add_product(const Linear& linear, const Product::Finish& finish, Buffer output) {
    targets_.push_back({Product(linear, finish, forms_, resources_), output});
    all_strips_ += targets_.back().product.strips();
    Carver measure(nullptr);
    carve(measure);
    resources_.workspace.per_worker.need(measure.used());
    resources_.workspace.shared.need(forms_.row_bytes() * resources_.workspace.max_rows());
  }

  void operator()(Worker& worker, const Pass& pass) const {
    const int rows = pass.size();
    Carver carver(resources_.workspace.per_worker.copy(worker.index()));
    const Memory memory = carve(carver);
    const PreparedRows prepared{rows == 1 ? memory.own_row : resources_.workspace.shared.copy(0), rows};
    const auto prepare = [&](int64_t row) {
      forms_.prepare(normalized_row(resources_, input_, row, norm_, memory.normalized), prepared, row);
    };
    if (rows == 1) {
      prepare(0);  // It is quicker for every worker to prepare one row than to wait for it.
    } else {
      worker.for_each(rows, prepare);
    }

    const int task_strips = targets_.front().product.strips_per_task(all_strips_, rows, worker.threads());
    const auto groups_of = [&](const Target& target) { return ceil_div(target.product.strips(), task_strips); };
    int64_t groups = 0;
    for (const Target& target : targets_) groups += groups_of(target);
    const int64_t row_groups = ceil_div(rows, kMaxTaskRows);
    worker.for_each(groups * row_groups, [&](int64_t task) {
      int64_t group = task / row_groups;
      const Target* target = targets_.data();
      for (; group >= groups_of(*target); ++target) group -= groups_of(*target);
      const auto first_row = static_cast<int>(task % row_groups * kMaxTaskRows);
      const Product::Tile tile{static_cast<int>(group * task_strips), task_strips, first_row,
                               std::min(kMaxTaskRows, rows - first_row)};
      target->product.compute(tile, prepared, memory.sums, resources_.workspace.row(target->output, 0));
    });
  }

 private:
  struct Target {
    Product product;
    Buffer output;
  };
  struct Memory {
    float* normalized;
    uint8_t* own_row;
    float* sums;
  };

  Memory carve(Carver& carver) const {
    return {carver.take<float>(input_.width), carver.take<uint8_t>(forms_.row_bytes()),
            carver.take<float>(kMaxTaskRows * kMaxTaskColumns)};
  }

  Buffer input_;
  const std::optional<RmsNorm>& norm_;
  Resources resources_;
  InputForms forms_;
  std::vector<Target> targets_;
  int64_t all_strips_ = 0;
};

}  // namespace

Step make_step(const Matmul& op, Resources resources) {
  MatmulStep step(op.input, op.norm, resources);
  for (const Matmul::Product& product : op.products) {
    step.add_product(product.linear, {.soft_cap = product.soft_cap, .accumulate = product.accumulate}, product.output);
  }
  return step;
}

Step make_step(const GatedMatmul& op, Resources resources) {
  MatmulStep step(op.input, op.norm, resources);
  step.add_product(op.up, {.gate = &op.gate, .activation = op.activation}, op.output);
  return step;
}

}  // namespace quern::cpu
