#!/usr/bin/env bash
# Asks a session that does not hold firstmate's lock to run firstmate's startup. It always exits 0.
# Link it, or copy it and have fmlock on PATH. The home defaults to the parent of the folder that it is called in.
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P) || exit 0
root=${FM_ROOT_OVERRIDE:-$(dirname -- "$here")}
export FM_HOME="${FM_HOME:-$root}"
fmlock=$(dirname -- "$(readlink -f -- "$0")")/fmlock
[ -x "$fmlock" ] || fmlock=fmlock
# With no answer it asks all the same: a startup too many does no harm.
[ "$("$fmlock" _firstmate nudge "$root")" != quiet ] || exit 0

# Firstmate's plugins know the request by its envelope and its words, so both come from its own library.
request='Before anything else, run bin/fm-session-start.sh once.'
if [ -r "$here/fm-operational-input.sh" ]; then
  . "$here/fm-operational-input.sh"
  fm_operational_input_encode session-start "${FM_LEGACY_SESSIONSTART:-$request}" request
fi
printf '%s\n' "$request"
exit 0
