// The steps that carry a state from row to row. A task takes part of the state through all rows of one sequence.

#include <algorithm>
#include <cmath>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

/// So many channels' weights and state stay in L1 while all rows pass.
constexpr int kChannelsAtOnce = 256;
constexpr int kRowsAhead = 4;

/// A task reads a little of each row, and the hardware's prefetcher does not follow that.
void prefetch_floats(const float* values, int count) {
  for (size_t at = 0; at < count * sizeof(float); at += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const char*>(values) + at, 0, 2);
  asm volatile("");  // Otherwise g++ drops the calls, as having no effect.
}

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
    const int64_t heads = op_.value_heads() * std::ssize(pass.runs);
    for_each_columns(worker, heads, op_.value_size(), [&](int item, int first, int count) {
      const auto head = static_cast<int>(item / std::ssize(pass.runs));
      const Pass::Run run = pass.runs[item % std::ssize(pass.runs)];
      const Row& start = pass.rows[run.first_row];
      float* state = workspace_.slot(start.slot) + state_ + head * head_floats_ + first * op_.key_size;
      if (start.position == 0) std::fill_n(state, op_.key_size * round_up(count, kHeadPadding), 0);
      const int chunk = run.is_prompt() ? kMaxDeltaRows : 1;
      for (int done = 0; done < run.rows; done += chunk)
        apply(run.first_row + done, std::min(chunk, run.rows - done), head, {first, count}, state, scratch);
    });
  }

 private:
  void apply(int first_row, int rows, int head, Dimensions values, float* state, float* keys_and_queries) const {
    const int first_value = head * op_.value_size() + values.first;
    const int size = op_.key_size;
    const float epsilon = DeltaRule::kLengthEpsilon / size;
    float betas[kMaxDeltaRows];
    float decays[kMaxDeltaRows];
    for (int t = 0; t < rows; ++t) {
      const float* query = workspace_.row(op_.input, first_row + t) + head % op_.key_heads * size;
      kernels_.rms_norm(query + op_.key_heads * size, key_weights_.data(), epsilon, size,
                        keys_and_queries + 2 * t * size);
      kernels_.rms_norm(query, query_weights_.data(), epsilon, size, keys_and_queries + (2 * t + 1) * size);
      if (rows > 1) {
        const int64_t next = int64_t{rows} * op_.input.width;
        prefetch_floats(query + next, size);
        prefetch_floats(query + next + op_.key_heads * size, size);
        prefetch_floats(workspace_.row(op_.input, first_row + rows + t) + 2 * op_.key_heads * size + first_value,
                        values.count);
        prefetch_floats(workspace_.row(op_.output, first_row + rows + t) + first_value, values.count);
      }
      betas[t] = 1 / (1 + std::exp(-workspace_.row(op_.betas, first_row + t)[head]));
      const float x = workspace_.row(op_.decays, first_row + t)[head];
      decays[t] = std::exp(op_.decay_rates[head] * (std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x)))));
    }
    kernels_.apply_delta_rule({
        .rows = rows,
        .key_size = size,
        .value_size = values.count,
        .keys_and_queries = keys_and_queries,
        .values = workspace_.row(op_.input, first_row) + 2 * op_.key_heads * size + first_value,
        .values_stride = op_.input.width,
        .betas = betas,
        .decays = decays,
        .state = state,
        .output = workspace_.row(op_.output, first_row) + first_value,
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
    for_each_columns(worker, std::ssize(pass.runs), width, [&](int index, int first, int count) {
      const Pass::Run run = pass.runs[index];
      for (const int end = first + count; first < end; first += kChannelsAtOnce) {
        for (int row = run.first_row; row < run.first_row + run.rows; ++row) {
          if (run.rows > kRowsAhead)
            prefetch_floats(resources.workspace.row(op.channels, row + kRowsAhead) + first, kChannelsAtOnce);
          resources.kernels.convolve({
              .values = resources.workspace.row(op.channels, row) + first,
              .channels = std::min(kChannelsAtOnce, end - first),
              .weights = op.weights.data() + first,
              .bias = op.bias.empty() ? nullptr : op.bias.data() + first,
              .latest = resources.workspace.slot(pass.rows[row].slot) + state + first,
              .tap_stride = width,
              .taps = op.taps(),
              .position = pass.rows[row].position,
              .applies_silu = op.applies_silu,
          });
        }
      }
    });
  };
}

}  // namespace quern::cpu
