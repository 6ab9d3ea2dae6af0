#!/bin/sh
# Firstmate's name for the turn-end guard. It always behaves as --claude asks there.
bin=$(dirname -- "$0")
# The shell would exit 2 over a missing file, which a harness reads as "block".
[ -r "$bin/firstmate.sh" ] || { echo "fmlock: $bin/firstmate.sh is missing" >&2; exit 1; }
. "$bin/firstmate.sh"
[ "${1:-}" != --claude ] || shift
exec "$bin/fmlock" hook turn-end "$@"
