#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quern {

/// A device, or an API that has none.
struct DeviceEntry {
  std::string name;  ///< as SessionOptions::device takes it
  std::string model;
  std::string kind;  ///< "GPU", "integrated GPU" or "CPU"
  std::string driver;
  int64_t memory = 0;
  std::string problem;  ///< why it cannot be used, if it cannot
  bool is_default = false;
};

/// The CPU comes first.
std::vector<DeviceEntry> list_devices();

/// Where a session runs. The output head counts as one more layer.
struct Placement {
  std::string device = "cpu";  ///< its name
  std::string model;           ///< of a device other than the CPU
  int layers = 0;
  int device_layers = 0;      ///< the last ones
  int cpu_expert_layers = 0;  ///< how many of those have their experts on the CPU
  int64_t device_bytes = 0;
  std::vector<std::string> notes;  ///< what the user should know of choices that were made for them
};

}  // namespace quern
