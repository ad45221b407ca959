#!/bin/sh
# Chats with the first of some models that can be had. Each is a hub name or a file.
#
#   run_first_served.sh QUERN 'MODEL...' [FLAG...]
set -eu
quern=$1 models=$2
shift 2

if [ -f "$models" ]; then
  exec "$quern" run -m "$models" "$@"
fi
for model in $models; do
  status=0
  path=$("$quern" download -hf "$model") || status=$?
  if [ $status = 0 ]; then
    echo "Using $model" >&2
    exec "$quern" run -m "$path" "$@"
  fi
  [ $status = 1 ] || exit $status # stopped by a signal
done
echo "No model could be downloaded. Name another with: make run MODEL=USER/REPO, or MODEL=FILE" >&2
exit 1
