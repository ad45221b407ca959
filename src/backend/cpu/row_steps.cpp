// The steps that touch each value once.

#include <algorithm>
#include <cmath>

#include "backend/cpu/product.h"

namespace quern::cpu {
namespace {

void fill_angles(const Rotation& rotation, int position, float* cosines) {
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
    worker.for_each(pass.size(), [&](int64_t row) {
      const int token = pass.rows[row].token;
      const int strip_rows = resources.kernels.strip_rows;
      float* output = resources.workspace.row(op.output, row);
      if (packed != nullptr) {
        packed->kernels->unpack_row(packed->strip(token / strip_rows), token % strip_rows, packed->columns, output);
      } else {
        decode(*op.table->format, op.table->row(token) + op.table->format->bytes(op.first_column),
               {output, static_cast<size_t>(op.output.width)});
      }
      if (op.scale != 1) resources.kernels.add_scaled(output, op.scale, 0, op.output.width, output);
    });
  };
}

Step make_step(const Normalize& op, Resources resources) {
  resources.workspace.per_worker.need(sizeof(float) * op.input.width);
  return [&op, resources](Worker& worker, const Pass& pass) {
    auto* scratch = reinterpret_cast<float*>(resources.workspace.per_worker.copy(worker.index()));
    worker.for_each(pass.size(), [&](int64_t row) {
      resources.kernels.add_scaled(normalized_row(resources, op.input, row, op.norm, scratch), op.scale,
                                   op.accumulate ? op.scale : 0, op.output.width,
                                   resources.workspace.row(op.output, row));
    });
  };
}

Step make_step(const Gate& op, Resources resources) {
  return [&op, &kernels = resources.kernels, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    worker.for_each(pass.size(), [&](int64_t row) {
      kernels.gate(op.activation, workspace.row(op.gates, row), op.gates.width == 1, op.values.width,
                   workspace.row(op.values, row));
    });
  };
}

Step make_step(const Deinterleave& op, Resources resources) {
  return [&op, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    worker.for_each(pass.size(), [&](int64_t row) {
      for (int first = 0; first < op.first.width; first += op.run) {
        const float* runs = workspace.row(op.input, row) + 2 * first;
        std::copy_n(runs, op.run, workspace.row(op.first, row) + first);
        std::copy_n(runs + op.run, op.run, workspace.row(op.second, row) + first);
      }
    });
  };
}

Step make_angles_step(Resources resources) {
  return [&workspace = resources.workspace](Worker& worker, const Pass& pass) {
    const std::vector<Rotation>& rotations = workspace.program.rotations;
    worker.for_each(pass.size(), [&](int64_t row) {
      for (int i = 0; i < std::ssize(rotations); ++i)
        fill_angles(rotations[i], pass.rows[row].position, workspace.angles(i, row));
    });
  };
}

Step make_step(const Rope& op, Resources resources) {
  const Rotation& rotation = resources.workspace.program.rotations[op.rotation];
  const auto pairs = static_cast<int>(rotation.frequencies.size());
  const Kernels& kernels = resources.kernels;
  const auto rotate =
      rotation.pairing == Rotation::Pairing::kAdjacent ? kernels.rotate_adjacent : kernels.rotate_halves;
  return [&op, &kernels, &workspace = resources.workspace, pairs, rotate](Worker& worker, const Pass& pass) {
    const int64_t targets = std::ssize(op.targets);
    worker.for_each(pass.size() * targets, [&](int64_t task) {
      const int64_t row = task / targets;
      const Rope::Target& target = op.targets[task % targets];
      const float* cosines = workspace.angles(op.rotation, row);
      for (int first = 0; first < target.heads.width; first += op.head_size) {
        float* head = workspace.row(target.heads, row) + first;
        if (target.norm) kernels.rms_norm(head, target.norm->weights.data(), target.norm->epsilon, op.head_size, head);
        rotate(head, cosines, cosines + 2 * pairs, pairs);
      }
    });
  };
}

Step make_step(const CacheStore& op, Resources resources) {
  return [&op, &kernels = resources.kernels, &workspace = resources.workspace](Worker& worker, const Pass& pass) {
    const HeadLayout& layout = workspace.head_layout(op.cache_layer);
    // Neighbouring rows' keys share cache lines, so a task takes a run of rows.
    const int64_t runs = ceil_div(pass.size(), kPageTokens);
    worker.for_each(op.keys.width / layout.size * runs, [&](int64_t task) {
      const auto head = static_cast<int>(task / runs);
      const int64_t first = task % runs * kPageTokens;
      for (int64_t index = first; index < std::min<int64_t>(first + kPageTokens, pass.size()); ++index) {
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
