#!/bin/sh
# Formats and lints everything. With a git revision, clang-tidy takes only the sources changed since then.
#
#   lint.sh BUILD_FOLDER PYTHON_BIN_FOLDER [REVISION]
set -eu
build=$1 python_bin=$2
files() { git ls-files --cached --others --exclude-standard "$@"; }

files '*.h' '*.cpp' | xargs clang-format --dry-run --Werror
"$python_bin/ruff" check .
"$python_bin/ruff" format --check .
"$python_bin/mypy" tools benchmarks
if [ $# -gt 2 ]; then
  # A header is checked through the source of its name.
  git diff --name-only "$3" -- '*.h' '*.cpp' | sed 's/\.h$/.cpp/; s|^src/backend/cpu/kernels/.*|src/backend/cpu/kernels/tier.cpp|' |
    sort -u | xargs -r git ls-files
else
  files '*.cpp'
fi | xargs -r -n 1 -P "$(nproc)" clang-tidy -p "$build" --quiet --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics
