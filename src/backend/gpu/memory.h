#pragma once

#include <algorithm>
#include <deque>

#include "backend/gpu/device.h"

namespace quern::gpu {

/// One allocation on the device. Its size is settled before it is made, so that a program's need is known beforehand.
struct Memory {
  void need(int64_t least) { bytes = std::max(bytes, least); }

  std::string role;  ///< for errors
  int64_t bytes = 0;
  std::function<void(Device& device, void* memory)> fill;  ///< may leave writes queued, of bytes that it owns
  Handle handle;                                           ///< null if it has no bytes
};

/// All of a back end's allocations.
class MemoryPlan {
 public:
  Memory& add(std::string role, int64_t bytes = 0) { return all_.emplace_back(Memory{std::move(role), bytes}); }

  template <class T>
  const Memory& constant(std::vector<T> values) {
    Memory& memory = add("a constant", std::ssize(values) * sizeof(T));
    memory.fill = [own = std::move(values)](Device& device, void* target) {
      device.write(target, 0, std::as_bytes(std::span(own)));
    };
    return memory;
  }

  int64_t bytes() const;
  const Memory& largest() const { return *std::ranges::max_element(all_, {}, &Memory::bytes); }

  /// Makes every allocation before it fills any, so that a lack of memory shows at once.
  void allocate(Device& device);

 private:
  std::deque<Memory> all_;
};

}  // namespace quern::gpu
