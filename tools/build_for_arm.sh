#!/bin/sh
# Cross-builds some targets for 64-bit Arm. Debian's libraries for it are unpacked into the build folder, since
# installing them beside the machine's own would upgrade those.
#
#   build_for_arm.sh BUILD_FOLDER 'LIBRARY_PACKAGES' TARGET...
set -eu
mkdir -p "$1"
build=$(realpath "$1") packages=$2
shift 2
export ARM_ROOT="$build/root" ARM_COMPILER="$build/compiler"

arm_apt() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$build/apt" -o Dir::Cache="$build/apt" \
    -o Dir::State::status=/dev/null -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "$@"
}

if [ ! "$(cat "$ARM_ROOT/packages" 2>/dev/null)" = "$packages" ]; then
  mkdir -p "$build/apt/lists/partial" "$build/apt/archives/partial"
  arm_apt update
  arm_apt install --download-only --no-install-recommends -y $packages
  for package in "$build"/apt/archives/*.deb; do dpkg-deb -x "$package" "$ARM_ROOT"; done
  find "$ARM_ROOT" -type l -lname '/*' -exec sh -c 'ln -sfn "$ARM_ROOT$(readlink "$0")" "$0"' {} \;
  rm -r "$build/apt"
  echo "$packages" >"$ARM_ROOT/packages"
fi

# Debian 12's own cross compiler lacks C++23's library.
[ -d "$ARM_COMPILER" ] || micromamba create -y -q -p "$ARM_COMPILER" -c conda-forge gxx_impl_linux-aarch64=15.2 >&2

cmake -B "$build" -G Ninja --log-level=WARNING --toolchain cmake/arm_toolchain.cmake -DQUERN_TESTS=ON \
  -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON -DICPX=
cmake --build "$build" -j "$(nproc)" --target "$@"
