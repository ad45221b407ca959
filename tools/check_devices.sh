#!/bin/sh
# Checks the GPU back ends on a machine with no GPU. docs/development.md says what each part covers.
#
#   check_devices.sh BUILD_FOLDER sample
#   check_devices.sh BUILD_FOLDER all PYTHON
set -eu
build=$(realpath "$1") extent=$2 python=${3:-}
ops=$build/check_gpu_ops
pocl="env OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd"
cached() { sed -n "s|^$1:[A-Z]*=\(.*\)/bin/[a-z]*$|\1|p" "$build/CMakeCache.txt"; }

sampled_checks() {
  echo "$pocl $ops opencl --as-large-gpu --only=MultipliesByEveryFormat"
  echo "$pocl $ops opencl --as-large-gpu --except=MultipliesByEveryFormat" \
    "--except=EmbedsFromATableThatIsAlsoMultiplied --except=AttendsWithTheWidestHeads"
  if [ -n "$cuda" ]; then echo "tools/check_gpu_code.py $build/tests/write_kernels cuda $cuda --sample"; fi
}

conformance() { echo "$1 $python $CONFORMANCE '$build/quern perplexity' --extra='$2'"; }

further_checks() {
  intel="env OCL_ICD_VENDORS=$sycl/etc/OpenCL/vendors"
  [ -d "$sycl/etc/OpenCL/vendors" ] || intel=env
  if [ -n "${CONFORMANCE:-}" ]; then
    conformance "$pocl" "--device opencl"
    if [ -n "$sycl" ]; then
      conformance "$intel" "--device sycl"
      conformance "$intel" "--device opencl"
      echo "$(conformance "$intel" "--device opencl -ngl 2") --only llama-mha 'qwen3*' 'gemma?' gpt-oss lfm2"
      echo "$(conformance "$intel" "--device opencl --n-cpu-moe 1") --only '*moe' gpt-oss"
    fi
  fi
  echo "$pocl $ops opencl --as-large-gpu --only=EmbedsFromATableThatIsAlsoMultiplied --only=AttendsWithTheWidestHeads"
  # This has the families that the other lacks, such as Gemma 4.
  for layers in all 3; do
    echo "$pocl $python tools/check_transformers.py '$build/quern --device opencl -ngl $layers'" \
      "${REAL_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}"
  done
  # It writes its findings to the log, and exits as the program does. It lacks the funnel shift that inlining leads to.
  log=$build/oclgrind.log
  echo "XDG_CACHE_HOME=$build/oclgrind oclgrind --data-races --build-options -Dalways_inline=noinline --log $log" \
    "$ops opencl --as-small-gpu --brief --except=AttendsWithTheWidestHeads --except=SplitsWeightsAmongAllocations" \
    "&& ! grep . $log"
  if [ -n "$cuda" ]; then echo "tools/check_gpu_code.py $build/tests/write_kernels cuda $cuda"; fi
  if [ -n "$sycl" ]; then
    echo "$intel $ops sycl"
    echo "$intel $ops opencl --as-large-gpu"
    echo "tools/check_gpu_code.py $build/tests/write_kernels sycl $sycl --sample"
    echo "tools/clang_tidy.sh ${CXX:-g++} src/backend/gpu/sycl/plugin.cpp --" \
      "-std=c++23 -Isrc -isystem $sycl/include -DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"
  fi
}

cuda=$(cached CUDAToolkit_NVCC_EXECUTABLE)
sycl=$(cached ICPX)
[ -n "$cuda" ] || echo "SKIPPED: compiling CUDA, because its toolkit was not found"
if [ "$extent" = sample ]; then
  sampled_checks | tools/side_by_side.sh
else
  [ -n "$sycl" ] || echo "SKIPPED: SYCL and Intel's OpenCL runtime, because icpx is neither on the PATH nor in SYCL_ROOT"
  [ -n "${CONFORMANCE:-}" ] || echo "SKIPPED: devices against llama.cpp, because CONFORMANCE is not set"
  further_checks | tools/side_by_side.sh
fi
