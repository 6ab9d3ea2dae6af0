#!/bin/sh
# fm-lock.sh [status]: takes or shows firstmate's session lock, with its messages and exit statuses.
# Link it, or copy it and have fmlock on PATH. The home defaults to the parent of the folder that it is called in.
root=${FM_ROOT_OVERRIDE:-$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)}
export FM_HOME="${FM_HOME:-$root}"
fmlock=$(dirname -- "$(readlink -f -- "$0")")/fmlock
[ -x "$fmlock" ] || fmlock=fmlock
exec "$fmlock" _firstmate lock "$root" "$@"
