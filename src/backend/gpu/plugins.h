#pragma once

#include <optional>
#include <string_view>

#include "backend/gpu/device.h"

namespace quern::gpu {

/// From the most to the least preferred, for a GPU that several of them drive.
inline constexpr std::array<std::string_view, 3> kApis{"cuda", "sycl", "opencl"};

struct Api {
  std::vector<FoundDevice> devices;
  std::string problem;  ///< why there are none
};

/// Loads an API's plug-in, from the folder QUERN_PLUGINS or else from where it was built or installed, and asks it.
Api find_devices(std::string_view api);

/// `wanted` is "auto" for the best real GPU, "cpu", an API for its best device, or a device's name. The result is empty
/// for the CPU, and for "auto" if there is no GPU. Fails if what is named cannot be used.
std::optional<FoundDevice> choose_device(std::string wanted,
                                         const std::function<Api(std::string_view api)>& find = find_devices);

}  // namespace quern::gpu
