#!/bin/sh
# Checks the Arm tiers under qemu, each on a CPU for which it is the best.
#
#   check_arm.sh ARM_BUILD_FOLDER sample
#   check_arm.sh ARM_BUILD_FOLDER all PYTHON
set -eu
build=$(realpath "$1") extent=$2 python=${3:-}

checks() {
  for pair in neon:cortex-a72 dotprod:neoverse-n1 i8mm:max,sve=off; do
    tier=${pair%:*} qemu="qemu-aarch64 -L $build/root -cpu ${pair#*:}"
    if [ "$extent" = sample ]; then
      [ $tier = neon ] || echo "tools/check_tier_symbols.py $tier $(find "$build/CMakeFiles/quern_$tier.dir" -name '*.o')"
      # A tier that was not found would pass with no tests.
      tests="$qemu $build/tests/backend_tests --gtest_brief=1 --gtest_filter='*_$tier:*/$tier'"
      echo "$tests --gtest_list_tests | grep -q $tier && $tests"
    elif [ -n "${CONFORMANCE:-}" ]; then
      echo "QUERN_ISA=$tier $python $CONFORMANCE '$qemu $build/quern perplexity'" \
        "--only llama-odd qwen35moe gemma2 gpt-oss type-IQ2_XS type-F16"
    fi
  done
  [ "$extent" = sample ] ||
    echo "tools/clang_tidy.sh $build/compiler/bin/aarch64-conda-linux-gnu-g++ -p $build" \
      "--extra-arg=--target=aarch64-linux-gnu --removed-arg=-mno-early-ldp-fusion src/backend/cpu/kernels/tier.cpp"
}

[ "$extent" = sample ] || [ -n "${CONFORMANCE:-}" ] || echo "SKIPPED: Arm against llama.cpp, because CONFORMANCE is not set"
tools/model_arm_loops.py "$build"
checks | tools/side_by_side.sh
