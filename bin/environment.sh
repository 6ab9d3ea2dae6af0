# shellcheck shell=sh
# Sourced by the launchers beside it, with $root set to the checkout.

find_python() {
  for candidate in ${FMLOCK_PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null </dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "fmlock: needs Python 3.11 or later. Put one on PATH, or name it in FMLOCK_PYTHON." >&2
  return 1
}

# ensure_environment DIR EXTRAS: make the virtual environment, or refresh it after pyproject.toml changed.
# Fails with status 1, never 2, which a harness would read as "block".
ensure_environment() {
  if ! { [ -x "$1/bin/python" ] && [ -f "$1/ready" ] && [ ! "$root/pyproject.toml" -nt "$1/ready" ]; }; then
    python=$(find_python) || return 1
    "$python" -I "$root/bin/make_environment.py" "$1" "$2" >&2 </dev/null || return 1
  fi
}
