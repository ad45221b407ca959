// The OpenCL plug-in. It calls nothing past version 1.2, and uses what extensions a device has.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_ENABLE_BETA_EXTENSIONS
#include <CL/opencl.hpp>
#include <algorithm>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_cache.h"

namespace quern::gpu {
namespace {

/// Some drivers start on nothing until they are flushed, and some take a long submission for a hang.
constexpr int kLaunchesInAFlush = 32;

bool has_extension(const cl::Device& device, const std::string& name) {
  return concat(" ", device.getInfo<CL_DEVICE_EXTENSIONS>(), " ").contains(" " + name + " ");
}

/// The extension is a draft. PoCL 3.1, which has its first version, replays wrongly.
bool has_command_buffers(const cl::Device& device) {
  std::vector<cl_name_version_khr> extensions;
  if (device.getInfo<CL_DEVICE_VERSION>().starts_with("OpenCL 3"))
    device.getInfo(CL_DEVICE_EXTENSIONS_WITH_VERSION_KHR, &extensions);
  return std::ranges::any_of(extensions, [](const cl_name_version_khr& extension) {
    return std::string_view(extension.name) == "cl_khr_command_buffer" &&
           extension.version >= CL_MAKE_VERSION_KHR(0, 9, 7);
  });
}

cl::NDRange all_items(const Launch& launch) {
  const auto [x, y, z] = launch.groups;
  return {static_cast<size_t>(x) * launch.group, static_cast<size_t>(y), static_cast<size_t>(z)};
}

cl::NDRange group_items(const Launch& launch) { return {static_cast<size_t>(launch.group), 1, 1}; }

class OpenClDevice final : public Device {
 public:
  OpenClDevice(const DeviceInfo& about, cl::Device device) : Device(about), device_(std::move(device)) {
    checked([&] {
      context_ = cl::Context(device_);
      queue_ = cl::CommandQueue(context_, device_);
      // Compilers offer sub-groups and integer dots only to the later language.
      if (device_.getInfo<CL_DEVICE_VERSION>().starts_with("OpenCL 3") && info.limits.sub_group > 1)
        options_ = "-w -cl-std=CL3.0";
      // A compiler may define an extension's own macro for a device that lacks it.
      if (has_extension(device_, "cl_khr_fp16")) options_ += " -DDEVICE_HAS_HALVES";
      if (has_extension(device_, "cl_khr_integer_dot_product")) options_ += " -DDEVICE_HAS_DOTS";
    });
  }

  Handle allocate(int64_t bytes) override {
    return checked([&] { return std::make_shared<cl::Buffer>(context_, CL_MEM_READ_WRITE, bytes); });
  }

  Handle build(const std::string& source, const std::string& name, int group) override {
    return checked([&] {
      cl::Program program;
      const std::string binary = cached_binary(join(std::array{info.model, info.driver, options_, source}, "\n"), [&] {
        program = built(cl::Program(context_, source), name);
        const std::vector<unsigned char> bytes = program.getInfo<CL_PROGRAM_BINARIES>().front();
        return std::string(bytes.begin(), bytes.end());
      });
      if (program() == nullptr)
        program = built(cl::Program(context_, {device_}, {{binary.begin(), binary.end()}}), name);
      auto kernel = std::make_shared<cl::Kernel>(program, name.c_str());
      if (const size_t most = kernel->getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_); std::cmp_less(most, group))
        fail_to_build(name, concat("its groups may have ", most, " items, and need ", group));
      return kernel;
    });
  }

  void write(void* memory, int64_t offset, std::span<const std::byte> bytes) override {
    checked([&] {
      queue_.enqueueWriteBuffer(*static_cast<cl::Buffer*>(memory), CL_FALSE, offset, bytes.size(), bytes.data());
    });
  }

  void read(void* memory, std::span<std::byte> bytes) override {
    checked([&] {
      queue_.enqueueReadBuffer(*static_cast<cl::Buffer*>(memory), CL_FALSE, 0, bytes.size(), bytes.data(), nullptr,
                               &last_read_);
    });
  }

  void launch(const Launch& launch) override {
    checked([&] {
      queue_.enqueueNDRangeKernel(with_arguments(launch), cl::NullRange, all_items(launch), group_items(launch));
      if (++launches_ % kLaunchesInAFlush == 0) queue_.flush();
    });
  }

  std::function<void()> record(std::vector<Launch> launches) override {
    return checked(
        [&] { return has_command_buffers(device_) ? record_commands(launches) : Device::record(std::move(launches)); });
  }

  void wait() override {
    checked([&] {
      queue_.finish();
      // Only an event tells of a command that failed as it ran.
      if (last_read_() != nullptr) std::exchange(last_read_, {}).wait();
    });
  }

 private:
  template <class Call>
  std::invoke_result_t<Call> checked(const Call& call) const {
    try {
      return call();
    } catch (const cl::Error& error) {
      const std::string cause = concat(error.what(), " gave error ", error.err());
      if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_OUT_OF_HOST_MEMORY)
        fail_for_memory(cause);
      fail_in_driver(cause);
    }
  }

  cl::Program built(const cl::Program& program, const std::string& name) const {
    try {
      program.build({device_}, options_.c_str());
    } catch (const cl::BuildError& error) {
      fail_to_build(name, program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
    }
    return program;
  }

  static cl::Kernel& with_arguments(const Launch& launch) {
    cl::Kernel& kernel = *static_cast<cl::Kernel*>(launch.kernel);
    for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
      const auto set = [&]<class T>(T value) {
        if constexpr (std::is_pointer_v<T>) {
          kernel.setArg(index, value == nullptr ? cl::Buffer() : *static_cast<cl::Buffer*>(value));
        } else {
          kernel.setArg(index, value);
        }
      };
      std::visit(set, launch.arguments[index]);
    }
    return kernel;
  }

  std::function<void()> record_commands(const std::vector<Launch>& launches) {
    const auto check = [](cl_int status) {
      if (status != CL_SUCCESS) throw cl::Error(status, "a command buffer");
    };
    cl_platform_id platform = nullptr;
    device_.getInfo(CL_DEVICE_PLATFORM, &platform);
#define QUERN_EXTENSION(name) \
  reinterpret_cast<decltype(&(name))>(clGetExtensionFunctionAddressForPlatform(platform, #name))
    cl_int status = CL_SUCCESS;
    cl_command_buffer_khr created = QUERN_EXTENSION(clCreateCommandBufferKHR)(1, &queue_(), nullptr, &status);
    check(status);
    const std::shared_ptr<_cl_command_buffer_khr> commands(created, QUERN_EXTENSION(clReleaseCommandBufferKHR));
    const auto add = QUERN_EXTENSION(clCommandNDRangeKernelKHR);
    for (const Launch& launch : launches) {
      check(add(created, nullptr, nullptr, with_arguments(launch)(), 3, nullptr, all_items(launch), group_items(launch),
                0, nullptr, nullptr, nullptr));
    }
    check(QUERN_EXTENSION(clFinalizeCommandBufferKHR)(created));
    return [this, check, commands, enqueue = QUERN_EXTENSION(clEnqueueCommandBufferKHR)] {
      checked([&] { check(enqueue(0, nullptr, commands.get(), 0, nullptr, nullptr)); });
    };
#undef QUERN_EXTENSION
  }

  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  cl::Event last_read_;
  std::string options_ = "-w -cl-std=CL1.2";
  int64_t launches_ = 0;
};

/// Only where a kernel can ask for the width. Adreno's half wave has 32 or 64 items.
int sub_group_of(const cl::Device& device) {
  const bool has_shuffles = has_extension(device, "cl_khr_subgroup_shuffle");
  if (has_extension(device, "cl_intel_required_subgroup_size")) return has_shuffles ? 16 : 1;
  if (has_extension(device, "cl_qcom_reqd_sub_group_size"))
    return has_shuffles || has_extension(device, "cl_qcom_subgroup_shuffle") ? 32 : 1;
  return 1;
}

DeviceInfo describe(const cl::Platform& platform, const cl::Device& device) {
  // Adreno states 1024 items, but allows no more than 128 to a kernel with many registers.
  const size_t most_items = device.getInfo<CL_DEVICE_VENDOR>().starts_with("QUALCOMM") ? 128 : 1024;
  const bool is_gpu =
      (device.getInfo<CL_DEVICE_TYPE>() & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_GPU;
  const bool shares_memory = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() != CL_FALSE;
  DeviceInfo info{
      .model = device.getInfo<CL_DEVICE_NAME>(),
      .driver = platform.getInfo<CL_PLATFORM_NAME>() + " " + device.getInfo<CL_DRIVER_VERSION>(),
      .kind = !is_gpu         ? DeviceInfo::Kind::kCpu
              : shares_memory ? DeviceInfo::Kind::kIntegrated
                              : DeviceInfo::Kind::kDiscrete,
      .memory = static_cast<int64_t>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()),
      .limits =
          {
              .compute_units = static_cast<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()),
              .group = static_cast<int>(std::min({most_items, device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                                  device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().front()})),
              .local_bytes =
                  static_cast<int>(std::min<cl_ulong>(INT32_MAX, device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>())),
              .sub_group = sub_group_of(device),
              .largest_allocation = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
          },
  };
  if (device.getInfo<CL_DEVICE_OPENCL_C_VERSION>() < "OpenCL C 1.2") info.problem = "it does not have OpenCL 1.2";
  if (device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE) info.problem = "its driver has no compiler";
  if (device.getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE) info.problem = "its driver says that it is not available";
  return info;
}

}  // namespace
}  // namespace quern::gpu

void QUERN_FIND_DEVICES(std::vector<quern::gpu::FoundDevice>& found) {
  using namespace quern::gpu;
  std::vector<cl::Platform> platforms;
  std::string problem = "no driver with a device is installed";
  const auto attempt = [&](const auto& call) {
    try {
      call();
    } catch (const cl::Error& error) {
      const bool is_absent = error.err() == CL_PLATFORM_NOT_FOUND_KHR || error.err() == CL_DEVICE_NOT_FOUND;
      if (!is_absent) problem = quern::concat(error.what(), " gave error ", error.err());
    }
  };
  attempt([&] { cl::Platform::get(&platforms); });
  // One broken driver must not hide the others.
  for (const cl::Platform& platform : platforms) {
    attempt([&] {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) {
        // NOLINTNEXTLINE(bugprone-exception-escape): a device from a platform cannot fail to be released.
        const auto open = [device](const DeviceInfo& info) { return std::make_unique<OpenClDevice>(info, device); };
        found.push_back({describe(platform, device), open});
      }
    });
  }
  if (found.empty()) quern::fail(problem);
}
