#pragma once

#include "backend/gpu/processor.h"
#include "base/thread_pool.h"
#include "ops/staged_backend.h"

namespace quern::gpu {

struct MemoryNeed {
  int64_t bytes;
  int64_t largest_allocation;
};

/// What make_backend() would take of the device.
MemoryNeed memory_need(const Program& program, const Capacity& capacity, const Processor& processor, ThreadPool& pool);

/// Puts the weights, the whole cache and all state on the device. The threads reorder the weights. The program and the
/// processor must outlive the back end. The host waits for the device once in a pass.
std::unique_ptr<StagedBackend> make_backend(const Program& program, const Capacity& capacity, Processor& processor,
                                            ThreadPool& pool);

}  // namespace quern::gpu
