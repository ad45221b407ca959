// The SYCL plug-in, for Intel's compiler and its extensions for compiling at run time and for graphs.

#include <algorithm>
#include <sycl/sycl.hpp>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_cache.h"

namespace quern::gpu {
namespace {

namespace experimental = sycl::ext::oneapi::experimental;
namespace query = sycl::info::device;

class SyclDevice final : public Device {
 public:
  SyclDevice(const DeviceInfo& about, const sycl::device& device)
      : Device(about),
        queue_(checked([&] { return sycl::queue(device, rethrow_first, sycl::property::queue::in_order()); })) {}

  int64_t free_memory() override {
    const sycl::device device = queue_.get_device();
    if (!device.has(sycl::aspect::ext_intel_free_memory)) return info.memory;
    return checked(
        [&] { return static_cast<int64_t>(device.get_info<sycl::ext::intel::info::device::free_memory>()); });
  }

  Handle allocate(int64_t bytes) override { return allocate_as(sycl::usm::alloc::device, bytes); }
  Handle allocate_on_host(int64_t bytes) override { return allocate_as(sycl::usm::alloc::host, bytes); }

  Handle build(const std::string& source, const std::string& name, int /*group*/) override {
    try {
      auto text = experimental::create_kernel_bundle_from_source(queue_.get_context(),
                                                                 experimental::source_language::sycl, source);
      const experimental::properties options{experimental::build_options("-fp-model=precise")};
      auto built = std::make_shared<Built>(experimental::build(text, {queue_.get_device()}, options), name);
      return {built, &built->kernel};
    } catch (const sycl::exception& error) {
      fail_to_build(name, error.what());
    }
  }

  void write(void* memory, int64_t offset, std::span<const std::byte> bytes) override {
    checked([&] { queue_.memcpy(static_cast<std::byte*>(memory) + offset, bytes.data(), bytes.size()); });
  }

  void read(void* memory, std::span<std::byte> bytes) override {
    checked([&] { queue_.memcpy(bytes.data(), memory, bytes.size()); });
  }

  void launch(const Launch& launch) override {
    const auto [x, y, z] = launch.groups;
    const sycl::range<3> group(1, 1, launch.group);
    const auto submit = [&, items = sycl::range<3>(z, y, x) * group](sycl::handler& handler) {
      for (int index = 0; index < std::ssize(launch.arguments); ++index)
        std::visit([&](auto value) { handler.set_arg(index, value); }, launch.arguments[index]);
      handler.parallel_for(sycl::nd_range<3>(items, group), *static_cast<sycl::kernel*>(launch.kernel));
    };
    checked([&] { queue_.submit(submit); });
  }

  std::function<void()> record(std::vector<Launch> launches) override {
    if (!queue_.get_device().has(sycl::aspect::ext_oneapi_limited_graph)) return Device::record(std::move(launches));
    return checked([&]() -> std::function<void()> {
      experimental::command_graph graph(queue_);
      graph.begin_recording(queue_);
      for (const Launch& each : launches) launch(each);
      graph.end_recording();
      return [this, ready = graph.finalize()] { checked([&] { queue_.ext_oneapi_graph(ready); }); };
    });
  }

  void wait() override {
    checked([&] { queue_.wait_and_throw(); });
  }

 private:
  struct Built {
    Built(sycl::kernel_bundle<sycl::bundle_state::executable> from, const std::string& name)
        : bundle(std::move(from)), kernel(bundle.ext_oneapi_get_kernel(name)) {}

    sycl::kernel_bundle<sycl::bundle_state::executable> bundle;
    sycl::kernel kernel;
  };

  static void rethrow_first(const sycl::exception_list& errors) {
    if (errors.size() > 0) std::rethrow_exception(*errors.begin());
  }

  template <class Call>
  std::invoke_result_t<Call> checked(const Call& call) const {
    try {
      return call();
    } catch (const sycl::exception& error) {
      if (error.code() == sycl::errc::memory_allocation) fail_for_memory(error.what());
      fail_in_driver(error.what());
    }
  }

  Handle allocate_as(sycl::usm::alloc kind, int64_t bytes) {
    void* memory = checked([&] { return sycl::malloc(bytes, queue_, kind); });
    if (memory == nullptr) fail_for_memory(concat("it refused ", bytes, " more bytes"));
    return {memory, [context = queue_.get_context()](void* held) { sycl::free(held, context); }};
  }

  sycl::queue queue_;
};

/// Intel's matrix engines have a column for each item of a sub-group: 8 on Alchemist, and 16 on the later ones.
int matrix_sub_group_of(const sycl::device& device) {
  using experimental::matrix::matrix_type;
  if (!device.is_gpu() || !device.has(sycl::aspect::ext_intel_matrix)) return 0;
  for (const auto& shape : device.get_info<experimental::info::device::matrix_combinations>()) {
    if (shape.atype == matrix_type::fp16 && shape.ctype == matrix_type::fp32 && shape.max_msize >= 8 &&
        shape.ksize == 16)
      return static_cast<int>(shape.nsize);
  }
  return 0;
}

DeviceInfo describe(const sycl::device& device) {
  constexpr size_t kSubGroup = 16;
#pragma clang diagnostic ignored "-Wdeprecated-declarations"  // Nothing has replaced it yet.
  const bool shares_memory = device.get_info<query::host_unified_memory>();
  DeviceInfo info{
      .model = device.get_info<query::name>(),
      .driver =
          device.get_platform().get_info<sycl::info::platform::name>() + " " + device.get_info<query::driver_version>(),
      .kind = !device.is_gpu() ? DeviceInfo::Kind::kCpu
              : shares_memory  ? DeviceInfo::Kind::kIntegrated
                               : DeviceInfo::Kind::kDiscrete,
      .memory = static_cast<int64_t>(device.get_info<query::global_mem_size>()),
      .limits =
          {
              .compute_units = static_cast<int>(device.get_info<query::max_compute_units>()),
              .group = static_cast<int>(device.get_info<query::max_work_group_size>()),
              .local_bytes = static_cast<int>(device.get_info<query::local_mem_size>()),
              .sub_group =
                  std::ranges::contains(device.get_info<query::sub_group_sizes>(), kSubGroup) ? int{kSubGroup} : 1,
              .matrix_sub_group = matrix_sub_group_of(device),
              .largest_allocation = static_cast<int64_t>(device.get_info<query::max_mem_alloc_size>()),
          },
  };
  if (!device.has(sycl::aspect::usm_device_allocations)) info.problem = "it has no unified shared memory";
  if (!device.has(sycl::aspect::fp16)) info.problem = "it has no 16-bit floats";
  if (!sycl::device(device).ext_oneapi_can_build(experimental::source_language::sycl))
    info.problem = "its runtime has no compiler";
  return info;
}

}  // namespace
}  // namespace quern::gpu

void QUERN_FIND_DEVICES(std::vector<quern::gpu::FoundDevice>& found) {
  using namespace quern::gpu;
  // The runtime gives out no binaries, but has a cache of its own, which only these variables turn on.
  if (const std::filesystem::path folder = kernel_cache_folder(); !folder.empty()) {
    setenv("SYCL_CACHE_PERSISTENT", "1", 0);
    setenv("SYCL_CACHE_DIR", (folder / "sycl").c_str(), 0);
  }
  for (const sycl::device& device : sycl::device::get_devices())
    found.push_back(
        {describe(device), [device](const DeviceInfo& info) { return std::make_unique<SyclDevice>(info, device); }});
  if (found.empty()) quern::fail("no Level Zero or OpenCL driver with a device is installed");
}
