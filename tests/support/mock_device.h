#pragma once

#include "backend/gpu/device.h"

namespace quern {

/// A device that runs nothing, and notes what it is asked for.
class MockDevice : public gpu::Device {
 public:
  using Device::Device;

  gpu::Handle allocate(int64_t bytes) override {
    allocated += bytes;
    return std::make_shared<char>();
  }
  gpu::Handle build(const std::string& source, const std::string& name, int /*group*/) override {
    built.emplace_back(name, source);
    return std::make_shared<char>();
  }
  void write(void* /*memory*/, int64_t /*offset*/, std::span<const std::byte> /*bytes*/) override {}
  void read(void* /*memory*/, std::span<std::byte> /*bytes*/) override {}
  void launch(const gpu::Launch& /*launch*/) override { ++launches; }
  std::function<void()> record(std::vector<gpu::Launch> /*launches*/) override {
    ++recordings;
    return [this] { ++replays; };
  }
  void wait() override {
    if (is_lost) fail_in_driver("it fell off the bus");
    ++waits;
  }

  int64_t allocated = 0;
  std::vector<std::pair<std::string, std::string>> built;  ///< names and sources
  int launches = 0;
  int recordings = 0;
  int replays = 0;
  int waits = 0;
  bool is_lost = false;
};

}  // namespace quern
