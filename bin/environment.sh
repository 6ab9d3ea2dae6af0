# shellcheck shell=sh
# Sourced by the launchers beside it, with $root set to the checkout.

# Prints its argument, if that is a Python that is new enough.
offer_python() {
  "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' >/dev/null 2>&1 </dev/null && printf '%s\n' "$1"
}

find_python() {
  if [ -n "${FMLOCK_PYTHON:-}" ]; then
    offer_python "$FMLOCK_PYTHON" && return
  else
    offer_python python3 && return
    folders=$PATH:
    while [ -n "$folders" ]; do
      folder=${folders%%:*} folders=${folders#*:}
      for candidate in "${folder:-.}"/python3.*; do
        case ${candidate##*/python3.} in *[!0-9]*) continue ;; esac # such as python3.12-config
        offer_python "$candidate" && return
      done
    done
    offer_python python && return
  fi
  echo "fmlock: needs Python 3.11 or later. Put one on PATH, or name it in FMLOCK_PYTHON." >&2
  return 1
}

# is_ready DIR EXTRAS
is_ready() {
  [ -x "$1/bin/python" ] && [ -f "$1/ready" ] && [ ! "$root/pyproject.toml" -nt "$1/ready" ] || return 1
  [ "$2" != dev ] || [ ! "$root/requirements-dev.txt" -nt "$1/ready" ] || return 1
  [ "$2" = mcp ] || return 0
  set -- "$1"/lib/python*/site-packages/mcp-*.dist-info
  [ -d "$1" ]
}

# ensure_environment DIR EXTRAS: make the environment, add the extra, or refresh it after its requirements changed.
# Fails with status 1, never 2, which a harness would read as "block".
ensure_environment() {
  if ! is_ready "$1" "$2"; then
    python=$(find_python) || return 1
    "$python" -I "$root/bin/make_environment.py" "$1" "$2" >&2 </dev/null || return 1
  fi
}
