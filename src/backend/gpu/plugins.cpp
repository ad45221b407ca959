#include "backend/gpu/plugins.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <tuple>

#include "base/ascii.h"
#include "base/environment.h"

#define QUERN_TEXT(name) #name
#define QUERN_TEXT_OF(macro) QUERN_TEXT(macro)

namespace quern::gpu {
namespace {

/// It goes by the program or library that holds this code. A build has `plugins` beside that, and an installation has
/// it in bin/, lib/, lib64/ or a folder of lib/.
std::filesystem::path plugin_folder() {
  Dl_info symbol;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(plugin_folder), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const auto home =
      std::filesystem::weakly_canonical(*object->l_name == '\0' ? "/proc/self/exe" : object->l_name).parent_path();
  if (!std::filesystem::exists(home / "plugins")) {
    const std::filesystem::path above = home.parent_path();
    if (above.filename() == "lib") return above / "quern";
    if (home.filename() == "bin" || home.filename().string().starts_with("lib")) return above / "lib/quern";
  }
  return home / "plugins";
}

/// It stays loaded, because drivers leave threads behind.
decltype(&QUERN_FIND_DEVICES) load_plugin(std::string_view api) {
  const auto path = path_variable("QUERN_PLUGINS", plugin_folder()) / concat("libquern-", api, ".so");
  const char* build = api == "opencl" ? "`make`" : "`make gpu`, with its toolchain installed,";
  if (!std::filesystem::exists(path)) fail("there is no ", path.string(), "; ", build, " builds it");
  void* plugin = dlopen(path.c_str(), RTLD_NOW);
  if (plugin == nullptr) fail("its driver or runtime is not installed (", dlerror(), ")");
  void* entry = dlsym(plugin, QUERN_TEXT_OF(QUERN_FIND_DEVICES));
  if (entry == nullptr) fail(path.string(), " is from another version; ", build, " renews it");
  return reinterpret_cast<decltype(&QUERN_FIND_DEVICES)>(entry);
}

std::string problem_of(const Limits& limits) {
  if (limits.group < kLeastGroup)
    return concat("its groups have ", limits.group, " items, and ", kLeastGroup, " are needed");
  if (limits.local_bytes < kLeastLocalBytes)
    return concat("it has ", limits.local_bytes, " bytes of local memory, and ", kLeastLocalBytes, " are needed");
  return "";
}

auto rank_of(const FoundDevice& device) {
  const DeviceInfo& info = device.info;
  return std::tuple(!info.problem.empty(), info.kind, std::ranges::find(kApis, info.api), -info.memory);
}

[[noreturn]] void refuse(const std::string& device, const std::string& cause) {
  fail("cannot use ", device, ": ", cause, " (see `quern devices`, or use --device cpu)");
}

FoundDevice choose_within(std::string_view api, std::string_view number, const Api& found) {
  if (found.devices.empty()) refuse(std::string(api), found.problem);
  const auto has_number = [&](const FoundDevice& device) { return std::to_string(device.info.index) == number; };
  const auto chosen = number.empty() ? std::ranges::min_element(found.devices, {}, rank_of)
                                     : std::ranges::find_if(found.devices, has_number);
  if (chosen == found.devices.end())
    refuse(concat(api, ":", number), concat("the last is ", found.devices.back().info.name()));
  if (!chosen->info.problem.empty()) refuse(chosen->info.title(), chosen->info.problem);
  return *chosen;
}

}  // namespace

Api find_devices(std::string_view api) {
  Api found;
  try {
    load_plugin(api)(found.devices);
  } catch (const std::exception& error) {
    return {.problem = error.what()};
  }
  for (int index = 0; index < std::ssize(found.devices); ++index) {
    DeviceInfo& info = found.devices[index].info;
    info.api = api;
    info.index = index;
    if (info.problem.empty()) info.problem = problem_of(info.limits);
  }
  return found;
}

std::optional<FoundDevice> choose_device(std::string wanted, const std::function<Api(std::string_view api)>& find) {
  wanted = lower_case(wanted);
  if (wanted == "cpu" || wanted == "none") return std::nullopt;
  for (const std::string_view api : kApis) {
    if (!wanted.starts_with(api)) continue;
    // llama.cpp's names have no colon.
    const std::string number = wanted.substr(api.size() + (wanted[api.size()] == ':' ? 1 : 0));
    if (number.find_first_not_of("0123456789") == std::string::npos) return choose_within(api, number, find(api));
  }
  if (wanted != "auto")
    fail("there is no device ", wanted, ": give auto, cpu, or one of ", join(kApis), ", with :N for its number");

  std::vector<FoundDevice> gpus;
  for (const std::string_view api : kApis) {
    std::ranges::copy_if(find(api).devices, std::back_inserter(gpus), [](const FoundDevice& device) {
      return device.info.problem.empty() && !device.info.is_cpu();
    });
  }
  if (gpus.empty()) return std::nullopt;
  return *std::ranges::min_element(gpus, {}, rank_of);
}

}  // namespace quern::gpu
