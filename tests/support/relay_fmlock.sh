#!/bin/bash
# Stands for `fmlock` on a fake world's PATH, where a real one could not see the sessions. The test runs the command.
if [ -z "$FAKE_WORLD_SOCKET" ]; then
  touch "$0.unserved" # which fails the test
  exit 1
fi
cat >"$0.$$.in"
echo $$ >&"$FAKE_WORLD_SOCKET"
read -r status <&"$FAKE_WORLD_SOCKET"
cat "$0.$$.out"
cat "$0.$$.err" >&2
exit "$status"
