#!/bin/sh
# Firstmate's name for the Stop hook that watches and wakes. It runs fmlock's, not firstmate's watcher.
# Link it, or copy it and have fmlock on PATH. The home defaults to the parent of the folder that it is called in.
root=${FM_ROOT_OVERRIDE:-$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)}
export FM_HOME="${FM_HOME:-$root}"
fmlock=$(dirname -- "$(readlink -f -- "$0")")/fmlock
[ -x "$fmlock" ] || fmlock=fmlock
exec "$fmlock" hook auto-arm --checkout "$root" "$@"
