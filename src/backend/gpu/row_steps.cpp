// The steps that touch each value once.

#include <cmath>
#include <numbers>

#include "backend/gpu/steps.h"

namespace quern::gpu {
namespace {

/// In 2^-64 of a turn for each position.
std::vector<uint64_t> turns_of(const Rotation& rotation) {
  std::vector<uint64_t> turns;
  for (const double frequency : rotation.frequencies) {
    const double fraction = std::remainder(frequency / (2 * std::numbers::pi), 1);
    turns.push_back(static_cast<uint64_t>(std::llround(std::ldexp(fraction, 63))) * 2);
  }
  return turns;
}

}  // namespace

Step make_step(const Embed& op, Workspace& workspace, const PassTable& table) {
  const MatrixStack& weights = workspace.weights.add({op.table});
  const Memory* output = workspace.buffer(op.output, table);
  const int unit = UnitShape(*weights.format).weights;
  const int units = groups_for(op.first_column % unit + op.output.width, unit);
  return [&op, &table, &weights, output, unit, units](const PassShape& pass, Launches& launches) {
    launches.add({"embed", kLeastGroup, weights.format}, {pass.rows, groups_for(units, kLeastGroup), unit / kChunk},
                 weights, {table.rows.memory, op.first_column, op.scale, output, op.output.width});
  };
}

Step make_step(const Normalize& op, Workspace& workspace, const PassTable& table) {
  const int size = op.norm ? static_cast<int>(op.norm->weights.size()) : op.input.width;
  const NormArguments norm(op.norm, workspace);
  const KernelSpec kernel = norm.kernel("normalize_runs", workspace.processor.group(size > 512 ? 256 : kLeastGroup));
  const Memory* input = workspace.buffer(op.input, table);
  const Memory* output = workspace.buffer(op.output, table);
  return [&op, size, norm, kernel, input, output](const PassShape& pass, Launches& launches) {
    launches.add(kernel, {pass.rows * (op.input.width / size), 1, 1},
                 {input, size, norm.weights, norm.epsilon, op.accumulate, op.scale, output});
  };
}

Step make_step(const Gate& op, Workspace& workspace, const PassTable& table) {
  const KernelSpec kernel{"apply_gates", workspace.processor.group(256)};
  const Memory* gates = workspace.buffer(op.gates, table);
  const Memory* values = workspace.buffer(op.values, table);
  return [&op, kernel, gates, values](const PassShape& pass, Launches& launches) {
    launches.add(kernel, {pass.rows, groups_for(op.values.width, kernel.group), 1},
                 {gates, op.gates.width == 1, static_cast<int>(op.activation), values, op.values.width});
  };
}

Step make_step(const Deinterleave& op, Workspace& workspace, const PassTable& table) {
  const Memory* input = workspace.buffer(op.input, table);
  const Memory* first = workspace.buffer(op.first, table);
  const Memory* second = workspace.buffer(op.second, table);
  return [&op, input, first, second](const PassShape& pass, Launches& launches) {
    launches.add({"deinterleave", kLeastGroup}, {pass.rows * (op.first.width / op.run), 1, 1},
                 {input, op.run, first, second});
  };
}

Step make_step(const Rope& op, Workspace& workspace, const PassTable& table) {
  struct Target {
    const Memory* heads;
    int width;
    NormArguments norm;
  };
  std::vector<Target> targets;
  for (const auto& [heads, norm] : op.targets)
    targets.push_back({workspace.buffer(heads, table), heads.width, {norm, workspace}});
  const Rotation& rotation = workspace.program.rotations[op.rotation];
  const Memory& turns = workspace.memory.constant(turns_of(rotation));
  return [&op, &table, &rotation, &turns, targets](const PassShape& pass, Launches& launches) {
    for (const auto& [heads, width, norm] : targets) {
      launches.add(norm.kernel("rope", kLeastGroup), {pass.rows, width / op.head_size, 1},
                   {table.rows.memory, turns, static_cast<int>(rotation.frequencies.size()),
                    rotation.pairing == Rotation::Pairing::kAdjacent, rotation.magnitude, norm.weights, norm.epsilon,
                    heads, width, op.head_size});
    }
  };
}

Step make_step(const KeepOutputRows& op, Workspace& workspace, const PassTable& table) {
  return [&op, &workspace, &table](const PassShape& pass, Launches& launches) {
    for (const Buffer& buffer : pass.moves_rows ? op.kept : std::vector<Buffer>()) {
      // A buffer that no earlier op on the device uses has no rows to move, and may have no room for them.
      const Memory& values = workspace.buffer(buffer);
      if (values.bytes < kF32.bytes(int64_t{workspace.capacity.rows} * buffer.width)) continue;
      launches.add({"keep_rows", kLeastGroup}, {groups_for(buffer.width, kLeastGroup), 1, 1},
                   {table.rows.memory, pass.rows, values, buffer.width});
    }
  };
}

}  // namespace quern::gpu
