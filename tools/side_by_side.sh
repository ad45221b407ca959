#!/bin/sh
# Runs the commands on standard input, one on each core, and prints each with its output. It fails if any does.
exec xargs -d '\n' -n 1 -P "$(nproc)" sh -c '
  output=$(eval "$0" 2>&1); status=$?; printf "$ %s\n%s\n" "$0" "$output"; exit $status'
