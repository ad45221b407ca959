#pragma once

#include <map>

#include "backend/cpu/kernel_table.h"
#include "base/mapping.h"
#include "base/thread_pool.h"
#include "quant/tensor.h"

namespace quern::cpu {

struct PackedMatrix {
  const MatrixKernels* kernels;
  uint8_t* data;
  int64_t strip_stride;
  int strips;
  int rows;
  int columns;

  uint8_t* strip(int64_t index) const { return data + index * strip_stride; }
};

/// Matrices in the layout of one tier, laid end to end so that a token reads them as one stream. The strips of
/// a group's matrices alternate.
class PackedWeights {
 public:
  /// Lets go of a mapped file's pages as it reads them, so that the weights are never in memory twice.
  PackedWeights(const std::vector<std::vector<const Tensor*>>& groups, const Kernels& kernels, ThreadPool& pool);

  /// Null for a tensor that is not packed.
  const PackedMatrix* find(const Tensor* tensor) const;

 private:
  std::map<const Tensor*, PackedMatrix> matrices_;
  Mapping memory_;
};

}  // namespace quern::cpu
