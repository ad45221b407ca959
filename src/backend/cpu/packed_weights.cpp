#include "backend/cpu/packed_weights.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace quern::cpu {
namespace {

constexpr int64_t kTaskBytes = 4 << 20;

struct PackingTask {
  const Tensor* source;
  const PackedMatrix* target;
  int first_strip;
  int end_strip;
};

const MatrixKernels& kernels_for(const Tensor& tensor, const Kernels& kernels) {
  return kernels.matrix[std::ranges::find(kFormats, tensor.format) - kFormats.begin()];
}

int64_t strip_bytes(const Tensor& tensor, const Kernels& kernels) {
  return round_up(tensor.columns() / tensor.format->block_weights * kernels_for(tensor, kernels).packed_block_bytes,
                  kCacheLine);
}

void pack(const PackingTask& task, int strip_rows) {
  const PackedMatrix& matrix = *task.target;
  for (int strip = task.first_strip; strip < task.end_strip; ++strip) {
    const int first = strip * strip_rows;
    matrix.kernels->pack(task.source->row(first), std::min(strip_rows, matrix.rows - first), matrix.columns,
                         matrix.strip(strip));
  }
  if (task.source->in_mapped_file) {
    release_file_pages({task.source->row(task.first_strip * strip_rows),
                        task.source->row(std::min(matrix.rows, task.end_strip * strip_rows))});
  }
}

}  // namespace

PackedWeights::PackedWeights(const std::vector<std::vector<const Tensor*>>& groups, const Kernels& kernels,
                             ThreadPool& pool) {
  std::map<const Tensor*, int64_t> offsets;
  int64_t total = 0;
  for (const auto& group : groups) {
    const auto rows = static_cast<int>(group.front()->rows());
    const auto strips = static_cast<int>(ceil_div(rows, kernels.strip_rows));
    int64_t stride = 0;
    for (const Tensor* tensor : group) {
      offsets[tensor] = total + stride;
      stride += strip_bytes(*tensor, kernels);
    }
    for (const Tensor* tensor : group) {
      matrices_[tensor] = {&kernels_for(*tensor, kernels),     nullptr, stride, strips, rows,
                           static_cast<int>(tensor->columns())};
    }
    total += strips * stride;
  }
  memory_ = Mapping::zeroed(total);

  std::vector<PackingTask> tasks;
  for (auto& [tensor, matrix] : matrices_) {
    matrix.data = memory_.data() + offsets[tensor];
    const auto step = static_cast<int>(ceil_div(kTaskBytes, matrix.strip_stride));
    for (int strip = 0; strip < matrix.strips; strip += step) {
      tasks.push_back({tensor, &matrix, strip, std::min(matrix.strips, strip + step)});
    }
  }
  pool.run([&](ThreadPool::Worker& worker) {
    worker.for_each(std::ssize(tasks), [&](int64_t task) { pack(tasks[task], kernels.strip_rows); });
  });
  // Reading a page maps its neighbours too, which another task may have let go of already.
  for (const auto& [tensor, matrix] : matrices_) {
    if (tensor->in_mapped_file) release_file_pages({tensor->data, static_cast<size_t>(tensor->bytes())});
  }
}

const PackedMatrix* PackedWeights::find(const Tensor* tensor) const {
  const auto found = matrices_.find(tensor);
  return found == matrices_.end() ? nullptr : &found->second;
}

}  // namespace quern::cpu
