#pragma once

#include <map>

#include "backend/gpu/memory.h"
#include "base/thread_pool.h"
#include "quant/tensor.h"

namespace quern::gpu {

/// Matrices of one shape and format, strip after strip, as kernels/weights.h reads them.
struct MatrixStack {
  /// Some strips that fit in one allocation. No tile has strips of two parts.
  struct Part {
    const Memory* memory;
    int first_strip;
    int end_strip;
  };

  const Format* format;
  int rows;   ///< of one matrix
  int units;  ///< in a row
  std::vector<Part> parts;
};

/// Plans where weights go. They are reordered and written when the memory is allocated, and a mapped file's pages are
/// let go as they are read.
class Weights {
 public:
  Weights(MemoryPlan& memory, int64_t largest_allocation, ThreadPool& pool)
      : memory_(memory), largest_allocation_(largest_allocation), pool_(pool) {}

  /// The same matrices are held only once.
  const MatrixStack& add(const std::vector<const Tensor*>& matrices);

 private:
  void write(const std::vector<const Tensor*>& matrices, int first_strip, int end_strip, Device& device, void* target);

  MemoryPlan& memory_;
  int64_t largest_allocation_;
  ThreadPool& pool_;
  std::map<std::vector<const Tensor*>, MatrixStack> stacks_;
};

}  // namespace quern::gpu
