// The steps that carry a state from row to row. A task takes part of the state through all rows of one sequence.

#include <algorithm>
#include <cmath>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

constexpr int kTaskChannels = 256;

class DeltaRuleStep {
 public:
  DeltaRuleStep(const DeltaRule& op, Resources resources)
      : op_(op),
        kernels_(resources.kernels),
        workspace_(resources.workspace),
        head_floats_(op.key_size * round_up(op.value_size(), kHeadPadding)),
        state_(resources.workspace.add_state(op.value_heads() * head_floats_)),
        // An RMS norm gives a length of sqrt(key_size).
        key_weights_(op.key_size, 1 / std::sqrt(static_cast<float>(op.key_size))),
        query_weights_(op.key_size, 1.0F / op.key_size) {
    resources.workspace.per_worker.need(sizeof(float) * 2 * kMaxDeltaRows * op.key_size);
  }

  void operator()(Worker& worker, const Pass& pass) const {
    auto* scratch = reinterpret_cast<float*>(workspace_.per_worker.copy(worker.index()));
    worker.for_each(op_.value_heads() * std::ssize(pass.runs), [&](int64_t task) {
      const auto head = static_cast<int>(task / std::ssize(pass.runs));
      const Pass::Run run = pass.runs[task % std::ssize(pass.runs)];
      float* state = workspace_.slot(pass.rows[run.first_row].slot) + state_ + head * head_floats_;
      if (pass.rows[run.first_row].position == 0) std::fill_n(state, head_floats_, 0);
      const int chunk = run.rows > kMaxExactRows ? kMaxDeltaRows : 1;
      for (int done = 0; done < run.rows; done += chunk)
        apply(run.first_row + done, std::min(chunk, run.rows - done), head, state, scratch);
    });
  }

 private:
  void apply(int first_row, int rows, int head, float* state, float* keys_and_queries) const {
    const int size = op_.key_size;
    const float epsilon = DeltaRule::kLengthEpsilon / size;
    float betas[kMaxDeltaRows];
    float decays[kMaxDeltaRows];
    for (int t = 0; t < rows; ++t) {
      const float* query = workspace_.row(op_.input, first_row + t) + head % op_.key_heads * size;
      kernels_.rms_norm(query + op_.key_heads * size, key_weights_.data(), epsilon, size,
                        keys_and_queries + 2 * t * size);
      kernels_.rms_norm(query, query_weights_.data(), epsilon, size, keys_and_queries + (2 * t + 1) * size);
      betas[t] = 1 / (1 + std::exp(-workspace_.row(op_.betas, first_row + t)[head]));
      const float x = workspace_.row(op_.decays, first_row + t)[head];
      decays[t] = std::exp(op_.decay_rates[head] * (std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x)))));
    }
    kernels_.apply_delta_rule({
        .rows = rows,
        .key_size = size,
        .value_size = op_.value_size(),
        .keys_and_queries = keys_and_queries,
        .values = workspace_.row(op_.input, first_row) + 2 * op_.key_heads * size + head * op_.value_size(),
        .values_stride = op_.input.width,
        .betas = betas,
        .decays = decays,
        .state = state,
        .output = workspace_.row(op_.output, first_row) + head * op_.value_size(),
        .output_stride = op_.output.width,
    });
  }

  const DeltaRule& op_;
  const Kernels& kernels_;
  const Workspace& workspace_;
  int64_t head_floats_;
  int64_t state_;
  std::vector<float> key_weights_;
  std::vector<float> query_weights_;
};

}  // namespace

Step make_step(const DeltaRule& op, Resources resources) { return DeltaRuleStep(op, resources); }

Step make_step(const Convolution& op, Resources resources) {
  const int64_t state = resources.workspace.add_state(std::ssize(op.weights));
  return [&op, resources, state](Worker& worker, const Pass& pass) {
    const int width = op.channels.width;
    worker.for_each(ceil_div(width, kTaskChannels) * std::ssize(pass.runs), [&](int64_t task) {
      const auto first = static_cast<int>(task / std::ssize(pass.runs) * kTaskChannels);
      const Pass::Run run = pass.runs[task % std::ssize(pass.runs)];
      for (int row = run.first_row; row < run.first_row + run.rows; ++row) {
        resources.kernels.convolve({
            .values = resources.workspace.row(op.channels, row) + first,
            .channels = std::min(kTaskChannels, width - first),
            .weights = op.weights.data() + first,
            .bias = op.bias.empty() ? nullptr : op.bias.data() + first,
            .latest = resources.workspace.slot(pass.rows[row].slot) + state + first,
            .tap_stride = width,
            .taps = op.taps(),
            .position = pass.rows[row].position,
            .applies_silu = op.applies_silu,
        });
      }
    });
  };
}

}  // namespace quern::cpu
