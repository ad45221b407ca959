#include "backend/cpu/cpu_backend.h"

#include <algorithm>

#include "backend/cpu/steps.h"
#include "base/stopwatch.h"

namespace quern::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Program& program, Capacity capacity, Processor& processor)
      : pool_(processor.pool), memory_(capacity.memory), workspace_(program, capacity), weights_(program, processor) {
    const Resources resources{processor.kernels(), processor.tier.adds_are_free, processor.crew(), weights_,
                              workspace_};
    Stage* stage = &all_rows_;
    for (const Op& op : program.ops) {
      if (std::holds_alternative<KeepOutputRows>(op)) stage = &output_rows_;
      stage->has_rope |= std::holds_alternative<Rope>(op);
      stage->steps.push_back(std::visit([&](const auto& each) { return make_step(each, resources); }, op));
    }
    workspace_.allocate(pool_.size());
    weights_.load(memory_ - workspace_.used_bytes());
    if (weights_.bytes_left_in_file() == 0) load_embeddings(program);
  }

  std::span<float> run(Batch batch) override {
    all_rows_.pass.assign(batch, false);
    output_rows_.pass.assign(batch, true);
    workspace_.note_use(batch);
    weights_.shrink(memory_ - workspace_.used_bytes());
    pool_.run([this](Worker& worker) {
      const std::span<OpCost> own_costs = worker.index() == 0 ? costs : std::span<OpCost>();
      run_stage(worker, all_rows_, own_costs);
      run_stage(worker, output_rows_, own_costs.empty() ? own_costs : own_costs.subspan(all_rows_.steps.size()));
    });
    const Buffer& logits = workspace_.program.logits;
    return {workspace_.row(logits, 0), workspace_.row(logits, output_rows_.pass.size())};
  }

  void copy_slot(int from, int to) override {
    workspace_.note_slot(to);
    std::copy(workspace_.slot(from), workspace_.slot(from + 1), workspace_.slot(to));
  }

  int64_t bytes_left_in_file() const override { return weights_.bytes_left_in_file(); }

 private:
  struct Stage {
    std::vector<Step> steps;
    bool has_rope = false;
    Pass pass;
  };

  /// Otherwise each new token would wait for the disk. A table that ops read only parts of may be huge, and is left.
  void load_embeddings(const Program& program) const {
    for (const Op& op : program.ops) {
      const auto* embed = std::get_if<Embed>(&op);
      if (embed != nullptr && embed->output.width == embed->table->columns() && weights_.find(embed->table) == nullptr)
        load_pages({embed->table->data, embed->table->row(embed->table->rows())});
    }
  }

  void run_stage(Worker& worker, const Stage& stage, std::span<OpCost> stage_costs) const {
    if (stage.pass.rows.empty()) return;
    Stopwatch stopwatch;
    if (stage.has_rope) fill_angles(worker, stage.pass, workspace_);
    for (size_t index = 0; index < stage.steps.size(); ++index) {
      worker.most_tasks = 0;
      const Work work = stage.steps[index](worker, stage.pass);
      if (!stage_costs.empty()) stage_costs[index] += {1, stopwatch.lap(), work, worker.most_tasks};
    }
  }

  ThreadPool& pool_;
  int64_t memory_;
  Workspace workspace_;
  PackedWeights weights_;
  Stage all_rows_;
  Stage output_rows_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Program& program, Capacity capacity, Processor& processor) {
  return std::make_unique<CpuBackend>(program, capacity, processor);
}

}  // namespace quern::cpu
