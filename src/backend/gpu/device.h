#pragma once

// All that the GPU back end asks of an API. Each plug-in implements it.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"

namespace quern::gpu {

/// The fewest items and bytes of local memory that a group needs. Every OpenCL 1.2 device has the bytes.
constexpr int kLeastGroup = 64;
constexpr int kLeastLocalBytes = 32 << 10;

struct Limits {
  int compute_units = 1;
  int group = kLeastGroup;  ///< the most items in one
  int local_bytes = kLeastLocalBytes;
  int sub_group = 1;         ///< how many neighbouring items can exchange values
  int matrix_sub_group = 0;  ///< the items that run a matrix instruction together; 0 if there are none
  int64_t largest_allocation = 0;
};

struct DeviceInfo {
  enum class Kind { kDiscrete, kIntegrated, kCpu };  ///< from best to worst

  std::string api;
  int index = 0;  ///< among the API's
  std::string model;
  std::string driver;
  Kind kind = Kind::kDiscrete;
  int64_t memory = 0;
  Limits limits;
  std::string problem;  ///< why it cannot be used, if it cannot

  bool is_cpu() const { return kind == Kind::kCpu; }
  std::string name() const { return concat(api, ":", index); }
  std::string title() const { return concat(name(), " (", model, ")"); }
};

/// Owns memory or a kernel. The device must outlive it.
using Handle = std::shared_ptr<void>;

struct Launch {
  using Argument = std::variant<void*, int32_t, float>;  ///< where memory may be null

  void* kernel;
  std::array<int, 3> groups;
  int group;
  std::vector<Argument> arguments;
};

/// A device and its one queue, which does its work in order.
class Device {
 public:
  explicit Device(DeviceInfo about) : info(std::move(about)) {}
  Device(const Device&) = delete;
  virtual ~Device() = default;

  /// All of it, where the API does not tell.
  virtual int64_t free_memory() { return info.memory; }
  virtual Handle allocate(int64_t bytes) = 0;
  /// Memory of the host's that the device copies quickly.
  virtual Handle allocate_on_host(int64_t bytes) { return std::make_shared<std::byte[]>(bytes); }

  /// The kernel `name` in `source`, for groups of `group` items. It is compiled unless it is in the cache on disk.
  virtual Handle build(const std::string& source, const std::string& name, int group) = 0;

  // These only queue their work, so the host's bytes must be left alone until wait().
  virtual void write(void* memory, int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(void* memory, std::span<std::byte> bytes) = 0;
  virtual void launch(const Launch& launch) = 0;

  /// Returns what queues all the launches at once, any number of times, with a wait() between each two.
  virtual std::function<void()> record(std::vector<Launch> launches) {
    return [this, all = std::move(launches)] {
      for (const Launch& each : all) launch(each);
    };
  }

  virtual void wait() = 0;

  // Each error names the device and the way out.
  [[noreturn]] void fail_for_memory(const std::string& cause) const;
  [[noreturn]] void fail_to_build(const std::string& kernel, const std::string& log) const;
  [[noreturn]] void fail_in_driver(const std::string& cause) const;

  const DeviceInfo info;
};

struct FoundDevice {
  DeviceInfo info;
  std::function<std::unique_ptr<Device>(const DeviceInfo& info)> open;
};

}  // namespace quern::gpu

/// The number rises with any change to this file, so that a plug-in from another build is refused.
#define QUERN_FIND_DEVICES quern_find_devices_1

/// What a plug-in exports. It fails if the API has no driver or no device. The caller fills in `api` and `index`.
extern "C" [[gnu::visibility("default")]] void QUERN_FIND_DEVICES(std::vector<quern::gpu::FoundDevice>& found);
