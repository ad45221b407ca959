#!/bin/sh
# Checks the format of everything, and lints it. The build must be up to date, with its tests.
#
#   lint.sh BUILD_FOLDER PYTHON_BIN_FOLDER
set -eu
build=$1 python_bin=$2
files() { git ls-files --cached --others --exclude-standard "$@"; }

files '*.h' '*.cpp' | xargs clang-format-22 --dry-run --Werror
"$python_bin/ruff" check .
"$python_bin/ruff" format --check .
"$python_bin/mypy" tools benchmarks src/python examples

# Without the precompiled headers, which are the compiler's own, it also finds an #include that is missing.
mkdir -p "$build/tidy"
sed -E 's/ -include [^ ]*cmake_pch.hxx//; s/ -Xclang -include(-pch)? -Xclang [^ ]*//g' "$build/compile_commands.json" \
  >"$build/tidy/compile_commands.json"

# With LINT_NEWEST, only so many: those that changed last, or whose header did.
sources() {
  [ -n "${LINT_NEWEST:-}" ] || { files '*.cpp' && return; }
  git log --format= --name-only -- '*.h' '*.cpp' | sed 's/\.h$/.cpp/' | awk '!seen[$0]++' |
    grep -Fx "$(files '*.cpp')" | sed -n "1,${LINT_NEWEST}p"
}

# clang-tidy is slow, so it skips a source that has passed since its last compilation.
# It cannot read a plug-in whose toolchain is missing, and SYCL's is left to check_devices.sh.
for source in $(sources); do
  grep -q "/$source\"" "$build/compile_commands.json" || continue
  passed=$build/tidy/$source
  mkdir -p "$(dirname "$passed")"
  if [ ! "$passed" -nt .clang-tidy ] || [ -n "$(find "$build" -path "*/${source#tests/}.o" -newer "$passed")" ]; then
    echo "$source"
  fi
done | xargs -r -n 1 -P "$(nproc)" sh -c '
  tools/clang_tidy.sh "${CXX:-g++}" -p "$0/tidy" "$1" && touch "$0/tidy/$1"' "$build"
