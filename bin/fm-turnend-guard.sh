#!/bin/sh
# Firstmate's name for the turn-end guard. It always behaves as --claude asks there.
# Link it, or copy it and have fmlock on PATH. The home defaults to the parent of the folder that it is called in.
root=${FM_ROOT_OVERRIDE:-$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)}
export FM_HOME="${FM_HOME:-$root}"
fmlock=$(dirname -- "$(readlink -f -- "$0")")/fmlock
[ -x "$fmlock" ] || fmlock=fmlock
exec "$fmlock" hook turn-end --checkout "$root" "$@"
