#pragma once

#include <map>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_source.h"

namespace quern::gpu {

/// An open device, and the kernels that have been built for it.
class Processor {
 public:
  explicit Processor(std::unique_ptr<Device> device) : device_(std::move(device)), info_(device_->info) {}

  /// Tries the device's sub-groups and matrix instructions on known sums, and does without any that get them wrong.
  /// Returns a note for each of those. It must come before any other use.
  std::vector<std::string> try_features();

  Device& device() const { return *device_; }
  /// With the limits that kernels are built for.
  const DeviceInfo& info() const { return info_; }

  /// The largest power of two up to `wanted` that the device allows.
  int group(int wanted) const;

  /// Builds the kernel on its first use.
  Launch prepare(const KernelSpec& spec, std::array<int, 3> groups, std::vector<Launch::Argument> arguments);

 private:
  std::unique_ptr<Device> device_;
  DeviceInfo info_;
  std::map<KernelSpec, Handle> kernels_;
};

}  // namespace quern::gpu
