#include "quern/devices.h"

#include <map>

#include "backend/cpu/tiers.h"
#include "backend/gpu/plugins.h"
#include "base/allowance.h"

namespace quern {

std::vector<DeviceEntry> list_devices() {
  constexpr std::array kKinds{"GPU", "integrated GPU", "CPU"};
  std::map<std::string_view, gpu::Api> apis;
  for (const std::string_view api : gpu::kApis) apis[api] = gpu::find_devices(api);
  const auto best = gpu::choose_device("auto", [&](std::string_view api) { return apis[api]; });

  std::vector<DeviceEntry> entries{{.name = "cpu",
                                    .model = std::string(cpu::chosen_tier().name),
                                    .kind = "CPU",
                                    .memory = available_memory().value_or(0),
                                    .is_default = !best}};
  for (const std::string_view api : gpu::kApis) {
    if (apis[api].devices.empty()) entries.push_back({.name = std::string(api), .problem = apis[api].problem});
    for (const auto& [info, open] : apis[api].devices) {
      entries.push_back({info.name(), info.model, kKinds[static_cast<int>(info.kind)], info.driver, info.memory,
                         info.problem, best && best->info.name() == info.name()});
    }
  }
  return entries;
}

}  // namespace quern
