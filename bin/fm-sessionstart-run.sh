#!/bin/sh
# Firstmate's name for the SessionStart hook.
bin=$(dirname -- "$0")
# The shell would exit 2 over a missing file, which a harness reads as "block".
[ -r "$bin/firstmate.sh" ] || { echo "fmlock: $bin/firstmate.sh is missing" >&2; exit 1; }
. "$bin/firstmate.sh"
exec "$bin/fmlock" hook session-start "$@"
