#include "backend/gpu/memory.h"

#include "base/arithmetic.h"

namespace quern::gpu {

int64_t MemoryPlan::bytes() const {
  int64_t total = 0;
  for (const Memory& memory : all_) total += memory.bytes;
  return total;
}

void MemoryPlan::allocate(Device& device) {
  if (const int64_t limit = device.info.limits.largest_allocation; largest().bytes > limit) {
    device.fail_for_memory(concat(largest().role, " would take ", ceil_div(largest().bytes, 1 << 20),
                                  " MiB, and one allocation may have ", limit >> 20));
  }
  for (Memory& memory : all_) {
    if (memory.bytes > 0) memory.handle = device.allocate(memory.bytes);
  }
  for (const Memory& memory : all_) {
    if (memory.handle != nullptr && memory.fill) memory.fill(device, memory.handle.get());
  }
  device.wait();
  for (Memory& memory : all_) memory.fill = nullptr;
}

}  // namespace quern::gpu
