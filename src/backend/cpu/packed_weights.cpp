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

PackedMatrix lay_out(const Tensor& tensor, const Kernels& kernels) {
  const auto format = std::find(kFormats.begin(), kFormats.end(), tensor.format) - kFormats.begin();
  return {
      .kernels = &kernels.matrix[format],
      .strip_bytes = tensor.columns() / tensor.format->block_weights * kernels.matrix[format].packed_block_bytes,
      .strips = static_cast<int>(ceil_div(tensor.rows(), kernels.strip_rows)),
      .rows = static_cast<int>(tensor.rows()),
      .columns = static_cast<int>(tensor.columns()),
  };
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

PackedWeights::PackedWeights(const std::vector<const Tensor*>& matrices, const Kernels& kernels, ThreadPool& pool) {
  const auto padded_bytes = [](const PackedMatrix& matrix) {
    return round_up(matrix.strips * matrix.strip_bytes, kCacheLine);
  };
  int64_t total = 0;
  for (const Tensor* tensor : matrices) total += padded_bytes(matrices_[tensor] = lay_out(*tensor, kernels));
  memory_ = Mapping::zeroed(total);

  std::vector<PackingTask> tasks;
  uint8_t* next = memory_.data();
  for (const Tensor* tensor : matrices) {
    PackedMatrix& matrix = matrices_[tensor];
    matrix.data = next;
    next += padded_bytes(matrix);
    const auto step = static_cast<int>(ceil_div(kTaskBytes, matrix.strip_bytes));
    for (int strip = 0; strip < matrix.strips; strip += step)
      tasks.push_back({tensor, &matrix, strip, std::min(matrix.strips, strip + step)});
  }
  pool.run([&](ThreadPool::Worker& worker) {
    worker.for_each(std::ssize(tasks), [&](int64_t task) { pack(tasks[task], kernels.strip_rows); });
  });
  // Reading a page maps its neighbours too, which another task may have let go of already.
  for (const Tensor* tensor : matrices) {
    if (tensor->in_mapped_file) release_file_pages({tensor->data, static_cast<size_t>(tensor->bytes())});
  }
}

const PackedMatrix* PackedWeights::find(const Tensor* tensor) const {
  const auto found = matrices_.find(tensor);
  return found == matrices_.end() ? nullptr : &found->second;
}

}  // namespace quern::cpu
