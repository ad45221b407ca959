// The CUDA plug-in. It needs only the driver and NVRTC.

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_cache.h"

namespace quern::gpu {
namespace {

/// Ampere, which has the mma and cvt instructions that the kernels use.
constexpr int kOldestArchitecture = 80;

std::string words_for(CUresult result) {
  const char* words = nullptr;
  cuGetErrorString(result, &words);
  return words != nullptr ? words : concat("error ", static_cast<int>(result));
}

void check_search(CUresult result) {
  if (result != CUDA_SUCCESS) fail("its driver says: ", words_for(result));
}

int attribute(CUdevice device, CUdevice_attribute name) {
  int value = 0;
  check_search(cuDeviceGetAttribute(&value, name, device));
  return value;
}

int architecture_of(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

bool compiler_knows(int architecture) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtcGetSupportedArchs(known.data());
  return std::ranges::contains(known, architecture);
}

CUdeviceptr address_of(void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

class CudaDevice final : public Device {
 public:
  CudaDevice(const DeviceInfo& about, CUdevice device)
      : Device(about), makes_cubin_(compiler_knows(architecture_of(device))) {
    // A GPU that is newer than the compiler gets PTX, which its driver translates.
    target_ =
        makes_cubin_ ? concat("-arch=sm_", architecture_of(device)) : concat("-arch=compute_", kOldestArchitecture);
    CUcontext context = nullptr;
    check(cuDevicePrimaryCtxRetain(&context, device));
    context_.reset(context, [device](CUcontext /*context*/) { cuDevicePrimaryCtxRelease(device); });
    CUstream stream = nullptr;
    call(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    stream_ = owned(stream, cuStreamDestroy);
  }

  int64_t free_memory() override {
    size_t free = 0;
    size_t total = 0;
    call(cuMemGetInfo, &free, &total);
    return static_cast<int64_t>(free);
  }

  Handle allocate(int64_t bytes) override {
    CUdeviceptr address = 0;
    call(cuMemAlloc, &address, bytes);
    return owned(std::bit_cast<void*>(address), [](void* memory) { cuMemFree(address_of(memory)); });
  }

  Handle allocate_on_host(int64_t bytes) override {
    void* memory = nullptr;
    call(cuMemAllocHost, &memory, bytes);
    return owned(memory, cuMemFreeHost);
  }

  Handle build(const std::string& source, const std::string& name, int /*group*/) override {
    const std::string binary =
        cached_binary(join(std::array{info.driver, target_, source}, "\n"), [&] { return compile(source, name); });
    CUmodule module = nullptr;
    check(cuCtxSetCurrent(context_.get()));
    if (const CUresult result = cuModuleLoadData(&module, binary.c_str()); result != CUDA_SUCCESS)
      fail_to_build(name, words_for(result));
    const auto owner = owned(module, cuModuleUnload);
    CUfunction function = nullptr;
    call(cuModuleGetFunction, &function, module, name.c_str());
    return {owner, function};
  }

  void write(void* memory, int64_t offset, std::span<const std::byte> bytes) override {
    call(cuMemcpyHtoDAsync, address_of(memory) + offset, bytes.data(), bytes.size(), stream_.get());
  }

  void read(void* memory, std::span<std::byte> bytes) override {
    call(cuMemcpyDtoHAsync, bytes.data(), address_of(memory), bytes.size(), stream_.get());
  }

  void launch(const Launch& launch) override {
    std::vector<Launch::Argument> arguments = launch.arguments;
    std::vector<void*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), [](Launch::Argument& argument) {
      return std::visit([](auto& value) { return static_cast<void*>(&value); }, argument);
    });
    const auto [x, y, z] = launch.groups;
    call(cuLaunchKernel, static_cast<CUfunction>(launch.kernel), x, y, z, launch.group, 1, 1, 0, stream_.get(),
         addresses.data(), nullptr);
  }

  std::function<void()> record(std::vector<Launch> launches) override {
    call(cuStreamBeginCapture, stream_.get(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    CUgraph graph = nullptr;
    try {
      for (const Launch& each : launches) launch(each);
    } catch (const Error&) {
      if (cuStreamEndCapture(stream_.get(), &graph) == CUDA_SUCCESS) cuGraphDestroy(graph);
      throw;
    }
    call(cuStreamEndCapture, stream_.get(), &graph);
    const auto owner = owned(graph, cuGraphDestroy);
    CUgraphExec ready = nullptr;
    call(cuGraphInstantiateWithFlags, &ready, graph, 0);
    return [this, held = owned(ready, cuGraphExecDestroy)] { call(cuGraphLaunch, held.get(), stream_.get()); };
  }

  void wait() override { call(cuStreamSynchronize, stream_.get()); }

 private:
  void check(CUresult result) const {
    if (result == CUDA_ERROR_OUT_OF_MEMORY) fail_for_memory(words_for(result));
    if (result != CUDA_SUCCESS) fail_in_driver(words_for(result));
  }

  /// Any thread may be the caller, so each call sets the context.
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    check(cuCtxSetCurrent(context_.get()));
    check(function(arguments...));
  }

  template <class T, class Release>
  std::shared_ptr<T> owned(T* object, Release release) const {
    return {object, [context = context_, release](T* held) {
              cuCtxSetCurrent(context.get());
              release(held);
            }};
  }

  std::string compile(const std::string& source, const std::string& name) const {
    nvrtcProgram program = nullptr;
    if (const nvrtcResult result = nvrtcCreateProgram(&program, source.c_str(), name.c_str(), 0, nullptr, nullptr);
        result != NVRTC_SUCCESS)
      fail_to_build(name, nvrtcGetErrorString(result));
    const std::shared_ptr<_nvrtcProgram> owner(program, [](nvrtcProgram held) { nvrtcDestroyProgram(&held); });
    const auto output = [&](auto get_size, auto get) {
      size_t size = 0;
      get_size(program, &size);
      std::string bytes(size, '\0');
      get(program, bytes.data());
      return bytes;
    };
    const char* option = target_.c_str();
    if (nvrtcCompileProgram(program, 1, &option) != NVRTC_SUCCESS)
      fail_to_build(name, output(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
    return makes_cubin_ ? output(nvrtcGetCUBINSize, nvrtcGetCUBIN) : output(nvrtcGetPTXSize, nvrtcGetPTX);
  }

  bool makes_cubin_;
  std::string target_;
  std::shared_ptr<CUctx_st> context_;
  std::shared_ptr<CUstream_st> stream_;
};

DeviceInfo describe(CUdevice device) {
  std::array<char, 256> model{};
  size_t memory = 0;
  int driver = 0;
  int major = 0;
  int minor = 0;
  check_search(cuDeviceGetName(model.data(), model.size() - 1, device));
  check_search(cuDeviceTotalMem(&memory, device));
  check_search(cuDriverGetVersion(&driver));
  nvrtcVersion(&major, &minor);
  const int warp = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  DeviceInfo info{
      .model = model.data(),
      .driver = concat("CUDA ", driver / 1000, ".", driver % 1000 / 10, ", NVRTC ", major, ".", minor),
      .kind = attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0 ? DeviceInfo::Kind::kIntegrated
                                                                     : DeviceInfo::Kind::kDiscrete,
      .memory = static_cast<int64_t>(memory),
      .limits =
          {
              .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
              .group = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
              .local_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
              .sub_group = warp,
              .matrix_sub_group = warp,
              .largest_allocation = static_cast<int64_t>(memory),
          },
  };
  if (driver / 1000 < major) info.problem = concat("its driver is older than the toolkit's CUDA ", major);
  if (architecture_of(device) < kOldestArchitecture)
    info.problem = "it is older than compute capability 8.0, and runs through OpenCL instead";
  return info;
}

}  // namespace
}  // namespace quern::gpu

void QUERN_FIND_DEVICES(std::vector<quern::gpu::FoundDevice>& found) {
  using namespace quern::gpu;
  int count = 0;
  check_search(cuInit(0));
  check_search(cuDeviceGetCount(&count));
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    check_search(cuDeviceGet(&device, index));
    found.push_back(
        {describe(device), [device](const DeviceInfo& info) { return std::make_unique<CudaDevice>(info, device); }});
  }
  if (found.empty()) quern::fail("its driver finds no GPU");
}
