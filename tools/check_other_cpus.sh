#!/bin/sh
# Runs the tests of the kernels and sessions on emulated CPUs: one with AVX2 and no AVX-512, and one with no AVX.
#
#   check_other_cpus.sh BUILD_FOLDER
set -eu
[ "$(uname -m)" = x86_64 ] || exit 0

qemu-x86_64 -cpu Haswell,check=off "$1/tests/backend_tests" --gtest_brief=1 --gtest_filter='*avx2'
for cpu in Haswell Nehalem; do
  qemu-x86_64 -cpu $cpu,check=off "$1/tests/engine_tests" --gtest_brief=1 --gtest_filter='SessionTest.*:ChatTest.*'
done
