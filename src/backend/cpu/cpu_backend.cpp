#include "backend/cpu/cpu_backend.h"

#include <algorithm>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Program& program, Capacity capacity, const Kernels& kernels, int threads)
      : pool_(threads), workspace_(program, capacity), weights_(program.matrix_groups(), kernels, pool_) {
    const Resources resources{kernels, weights_, workspace_};
    all_rows_.steps.push_back(make_angles_step(resources));
    output_rows_.steps.push_back(make_angles_step(resources));
    Stage* stage = &all_rows_;
    for (const Op& op : program.ops) {
      if (std::holds_alternative<KeepOutputRows>(op)) stage = &output_rows_;
      stage->steps.push_back(std::visit([&](const auto& each) { return make_step(each, resources); }, op));
    }
    workspace_.allocate(threads);
  }

  std::span<float> run(Batch batch) override {
    all_rows_.pass.assign(batch, false);
    output_rows_.pass.assign(batch, true);
    pool_.run([this](Worker& worker) {
      for (const Stage* stage : {&all_rows_, &output_rows_}) {
        if (stage->pass.rows.empty()) return;
        for (const Step& step : stage->steps) step(worker, stage->pass);
      }
    });
    const Buffer& logits = workspace_.program.logits;
    return {workspace_.row(logits, 0), workspace_.row(logits, output_rows_.pass.size())};
  }

  void copy_slot(int from, int to) override {
    std::copy(workspace_.slot(from), workspace_.slot(from + 1), workspace_.slot(to));
  }

 private:
  struct Stage {
    std::vector<Step> steps;
    Pass pass;
  };

  ThreadPool pool_;
  Workspace workspace_;
  PackedWeights weights_;
  Stage all_rows_;
  Stage output_rows_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Program& program, Capacity capacity, Tier tier, int threads) {
  return std::make_unique<CpuBackend>(program, capacity, *tier.kernels, threads);
}

}  // namespace quern::cpu
