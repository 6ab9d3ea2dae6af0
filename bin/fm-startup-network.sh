#!/bin/sh
# fm-startup-network.sh run|wait|report: firstmate's name for the network worker.
# Link it, or copy it and have fmlock on PATH. The home defaults to the parent of the folder that it is called in.
FM_HOME=${FM_HOME:-${FM_ROOT_OVERRIDE:-$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)}}
export FM_HOME
fmlock=$(dirname -- "$(readlink -f -- "$0")")/fmlock
[ -x "$fmlock" ] || fmlock=fmlock
exec "$fmlock" startup "$@"
