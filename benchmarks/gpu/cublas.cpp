#include "bench.h"

#ifdef QUERN_HAS_CUBLAS
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "base/half.h"
#include "support/random_tensors.h"

namespace quern::bench {
namespace {

void check(int status) {
  if (status != 0) fail("cuBLAS or its runtime gave error ", status);
}

/// Random ones, since a GPU multiplies zeros faster.
std::shared_ptr<void> halves_on_device(int64_t count) {
  std::vector<uint16_t> halves;
  for (const float value : RandomTensors().values(count)) halves.push_back(float_to_half(value));
  void* memory = nullptr;
  check(cudaMalloc(&memory, 2 * count));
  check(cudaMemcpy(memory, halves.data(), 2 * count, cudaMemcpyHostToDevice));
  return {memory, cudaFree};
}

}  // namespace

double cublas_seconds(int device, int rows, int columns, int outputs) {
  constexpr int kRepeats = 20;
  check(cudaSetDevice(device));
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  const std::shared_ptr<cublasContext> owner(handle, cublasDestroy);
  const auto weights = halves_on_device(int64_t{outputs} * columns);
  const auto inputs = halves_on_device(int64_t{rows} * columns);
  const auto results = halves_on_device(int64_t{rows} * outputs);
  const float one = 1;
  const float zero = 0;
  std::vector<double> seconds(5);
  for (double& each : seconds) {
    const Stopwatch stopwatch;
    for (int i = 0; i < kRepeats; ++i) {
      check(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, outputs, rows, columns, &one, weights.get(), CUDA_R_16F,
                         columns, inputs.get(), CUDA_R_16F, columns, &zero, results.get(), CUDA_R_16F, outputs,
                         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }
    check(cudaDeviceSynchronize());
    each = stopwatch.seconds() / kRepeats;
  }
  return median(seconds);
}

}  // namespace quern::bench
#else
double quern::bench::cublas_seconds(int /*device*/, int /*rows*/, int /*columns*/, int /*outputs*/) { return 0; }
#endif
