#!/bin/sh
# fm-startup-network.sh start|run|harvest|report|wait: firstmate's name for fmlock's network worker.
# Link it, or copy it and have fmlock on PATH. The home defaults to the parent of the folder that it is called in.
root=${FM_ROOT_OVERRIDE:-$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)}
export FM_HOME="${FM_HOME:-$root}"
fmlock=$(dirname -- "$(readlink -f -- "$0")")/fmlock
[ -x "$fmlock" ] || fmlock=fmlock
exec "$fmlock" _firstmate network "$root" "$@"
