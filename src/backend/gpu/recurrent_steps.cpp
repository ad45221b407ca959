// The steps that carry state from row to row.

#include "backend/gpu/steps.h"

namespace quern::gpu {

Step make_step(const Convolution& op, Workspace& workspace, const PassTable& table) {
  const KernelSpec kernel = KernelSpec{"convolve", kLeastGroup}.define("TAPS", op.taps());
  const Memory* state = workspace.add_state(static_cast<int>(op.weights.size()));
  const Memory& weights = workspace.memory.constant(op.weights);
  const Memory& bias = workspace.memory.constant(op.bias);
  const Memory* channels = workspace.buffer(op.channels, table);
  return [&op, &table, &weights, &bias, kernel, state, channels](const PassShape& pass, Launches& launches) {
    launches.add(
        kernel, {pass.runs, groups_for(op.channels.width, kernel.group), 1},
        {table.rows.memory, table.runs.memory, state, weights, bias, op.applies_silu, channels, op.channels.width});
  };
}

Step make_step(const DeltaRule& op, Workspace& workspace, const PassTable& table) {
  constexpr int kColumnLanes = 8;
  const bool shares_columns =
      workspace.processor.info().limits.sub_group >= kColumnLanes && op.key_size % kColumnLanes == 0;
  const int lanes = shares_columns ? kColumnLanes : 1;
  const KernelSpec kernel =
      KernelSpec{"delta_rule", kLeastGroup}.define("KEY_SIZE", op.key_size).define("LANES", lanes);
  const Memory* state = workspace.add_state(op.key_size * op.output.width);
  const Memory& rates = workspace.memory.constant(op.decay_rates);
  const Memory* input = workspace.buffer(op.input, table);
  const Memory* betas = workspace.buffer(op.betas, table);
  const Memory* decays = workspace.buffer(op.decays, table);
  const Memory* output = workspace.buffer(op.output, table);
  return [=, &op, &table, &rates](const PassShape& pass, Launches& launches) {
    launches.add(kernel, {pass.runs, groups_for(op.value_size() * lanes, kernel.group), op.value_heads()},
                 {table.rows.memory, table.runs.memory, state, input, betas, decays, rates, op.key_heads,
                  op.value_heads(), op.value_size(), output});
  };
}

}  // namespace quern::gpu
