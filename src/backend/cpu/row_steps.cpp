// The steps that touch each value once.

#include <algorithm>
#include <cmath>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

void fill_row_angles(const Rotation& rotation, int position, float* cosines) {
  const auto pairs = static_cast<int>(rotation.frequencies.size());
  const bool adjacent = rotation.pairing == Rotation::Pairing::kAdjacent;
  float* sines = cosines + 2 * pairs;
  for (int i = 0; i < pairs; ++i) {
    const int first = adjacent ? 2 * i : i;
    const int second = adjacent ? first + 1 : first + pairs;
    const double angle = position * rotation.frequencies[i];
    cosines[first] = cosines[second] = rotation.magnitude * std::cos(angle);
    sines[second] = rotation.magnitude * std::sin(angle);
    sines[first] = -sines[second];
  }
}

}  // namespace

Step make_step(const Embed& op, Resources resources) {
  // A table that is also the output head is read from its packed copy, since the file's pages are gone.
  const PackedMatrix* packed = op.output.width == op.table->columns() ? resources.weights.find(op.table) : nullptr;
  return [&op, resources, packed](Worker& worker, const Pass& pass) {
    const Format& format = *op.table->format;
    const int strip_rows = resources.kernels.strip_rows;
    for_each_part(worker, pass.size(), ceil_div(op.output.width, kSliceColumns), [&](int row, int first, int end) {
      const int token = pass.rows[row].token;
      const int column = first * kSliceColumns;
      const int columns = std::min(op.output.width, end * kSliceColumns) - column;
      float* output = resources.workspace.row(op.output, row) + column;
      if (const uint8_t* strip = packed == nullptr ? nullptr : resources.weights.strip(*packed, token / strip_rows)) {
        packed->kernels->unpack_row(strip + packed->packed_bytes(column), token % strip_rows, columns, output);
      } else {
        decode(format, op.table->row(token) + format.bytes(op.first_column + column), std::span(output, columns));
      }
      if (op.scale != 1) resources.kernels.add_scaled(output, op.scale, 0, columns, output);
    });
  };
}

Step make_step(const Normalize& op, Resources resources) {
  const int size = op.norm ? static_cast<int>(op.norm->weights.size()) : op.input.width;
  resources.workspace.per_worker.need(sizeof(float) * size);
  return [&op, &kernels = resources.kernels, &workspace = resources.workspace, size](Worker& worker, const Pass& pass) {
    auto* scratch = reinterpret_cast<float*>(workspace.per_worker.copy(worker.index()));
    for_each_part(worker, pass.size(), op.input.width / size, [&](int row, int first, int end) {
      for (int column = first * size; column < end * size; column += size) {
        const float* values = workspace.row(op.input, row) + column;
        if (op.norm) kernels.rms_norm(values, op.norm->weights.data(), op.norm->epsilon, size, scratch);
        kernels.add_scaled(op.norm ? scratch : values, op.scale, op.accumulate ? op.scale : 0, size,
                           workspace.row(op.output, row) + column);
      }
    });
  };
}

Step make_step(const Gate& op, Resources resources) {
  return [&op, &kernels = resources.kernels, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    const bool one_gate = op.gates.width == 1;
    for_each_columns(worker, pass.size(), op.values.width, [&](int row, int first, int columns) {
      kernels.gate(op.activation, workspace.row(op.gates, row) + (one_gate ? 0 : first), one_gate, columns,
                   workspace.row(op.values, row) + first);
    });
  };
}

Step make_step(const Deinterleave& op, Resources resources) {
  return [&op, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    for_each_part(worker, pass.size(), op.first.width / op.run, [&](int row, int first, int end) {
      for (int column = first * op.run; column < end * op.run; column += op.run) {
        const float* runs = workspace.row(op.input, row) + 2 * column;
        std::copy_n(runs, op.run, workspace.row(op.first, row) + column);
        std::copy_n(runs + op.run, op.run, workspace.row(op.second, row) + column);
      }
    });
  };
}

void fill_angles(Worker& worker, const Pass& pass, const Workspace& workspace) {
  const std::vector<Rotation>& rotations = workspace.program.rotations;
  for_each_part(worker, pass.size(), std::ssize(rotations), [&](int row, int first, int end) {
    for (int i = first; i < end; ++i) fill_row_angles(rotations[i], pass.rows[row].position, workspace.angles(i, row));
  });
}

Step make_step(const Rope& op, Resources resources) {
  const Rotation& rotation = resources.workspace.program.rotations[op.rotation];
  const auto pairs = static_cast<int>(rotation.frequencies.size());
  const Kernels& kernels = resources.kernels;
  const auto rotate =
      rotation.pairing == Rotation::Pairing::kAdjacent ? kernels.rotate_adjacent : kernels.rotate_halves;
  std::vector<std::pair<const Rope::Target*, int>> heads;
  for (const Rope::Target& target : op.targets) {
    for (int column = 0; column < target.heads.width; column += op.head_size) heads.emplace_back(&target, column);
  }
  return [&op, &kernels, &workspace = resources.workspace, pairs, rotate, heads](Worker& worker, const Pass& pass) {
    for_each_part(worker, pass.size(), std::ssize(heads), [&](int row, int first, int end) {
      const float* cosines = workspace.angles(op.rotation, row);
      for (const auto& [target, column] : std::span(heads).subspan(first, end - first)) {
        float* head = workspace.row(target->heads, row) + column;
        if (target->norm)
          kernels.rms_norm(head, target->norm->weights.data(), target->norm->epsilon, op.head_size, head);
        rotate(head, cosines, cosines + 2 * pairs, pairs);
      }
    });
  };
}

Step make_step(const CacheStore& op, Resources resources) {
  return [&op, &kernels = resources.kernels, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    const HeadLayout& layout = workspace.head_layout(op.cache_layer);
    // Neighbouring rows' keys share cache lines, so a piece is a run of rows.
    for_each_part(worker, op.keys.width / layout.size, pass.size(), [&](int head, int first, int end) {
      for (int index = first; index < end; ++index) {
        const Row& row = pass.rows[index];
        kernels.store_head(layout, workspace.row(op.keys, index) + head * layout.size,
                           workspace.row(op.values, index) + head * layout.size,
                           workspace.cached_head(row, row.position / kPageTokens, op.cache_layer, head),
                           row.position % kPageTokens);
      }
    });
  };
}

Step make_step(const KeepOutputRows& op, Resources resources) {
  return [&op, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    // One task takes a whole buffer, because a row may move to where an earlier one stood.
    worker.for_each(std::ssize(op.kept), [&](int64_t task) {
      const Buffer& kept = op.kept[task];
      for (int row = 0; row < pass.size(); ++row) {
        const int source = pass.batch_rows[row];
        if (source != row) std::copy_n(workspace.row(kept, source), kept.width, workspace.row(kept, row));
      }
    });
  };
}

}  // namespace quern::cpu
