#include "backend/cpu/product.h"

namespace quern::cpu {
namespace {

/// Matmul and GatedMatmul: brings the input into the forms that the matrices want, and then multiplies.
class MatmulStep {
 public:
  MatmulStep(Buffer input, const std::optional<RmsNorm>& norm, Resources resources)
      : input_(input), norm_(norm), resources_(resources), runner_(resources), forms_(input.width) {}

  void add_product(const Linear& linear, const Product::Finish& finish, Buffer output) {
    targets_.push_back({Product(linear, finish, forms_, resources_), output});
    runner_.admit(targets_.back().product);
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
    const auto prepare = [&](int row, int first_slice, int end_slice) {
      forms_.prepare(normalized_row(resources_, input_, row, norm_, memory.normalized), prepared, row, first_slice,
                     end_slice);
    };
    if (rows == 1) {
      prepare(0, 0, forms_.slices());  // It is quicker for every worker to prepare one row than to wait for it.
    } else {
      for_each_part(worker, rows, forms_.slices(), prepare);
    }
    std::span<ProductJob> jobs(memory.jobs, 0);
    for (const auto& [product, output] : targets_) {
      for (const Pass::Run& run : pass.runs)
        product.add_job(jobs, resources_.workspace.row(output, 0), run.first_row, run.rows, run.is_prompt());
    }
    runner_.run(worker, jobs, prepared);
  }

 private:
  struct Target {
    Product product;
    Buffer output;
  };
  struct Memory {
    float* normalized;
    uint8_t* own_row;
    ProductJob* jobs;
  };

  Memory carve(Carver& carver) const {
    return {carver.take<float>(input_.width), carver.take<uint8_t>(forms_.row_bytes()),
            carver.take<ProductJob>(std::ssize(targets_) * resources_.workspace.max_rows())};
  }

  Buffer input_;
  const std::optional<RmsNorm>& norm_;
  Resources resources_;
  ProductRunner runner_;
  InputForms forms_;
  std::vector<Target> targets_;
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
