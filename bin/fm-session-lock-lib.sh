#!/usr/bin/env bash
# What firstmate's scripts source to learn whose the session lock is. fmlock answers; sourcing it starts nothing.
# Link it, or copy it and have fmlock on PATH.

_fm_ask_fmlock() {
  local fmlock
  fmlock=$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/fmlock
  [ -x "$fmlock" ] || fmlock=fmlock
  "$fmlock" _firstmate "$@" </dev/null
}

# STATE: succeeds if the calling session owns the lock in that directory.
fm_session_lock_owned_by_self() { _fm_ask_fmlock owns "${1-}"; }

# Prints the pid that the calling session would record, or fails.
fm_harness_ancestry_pid() { _fm_ask_fmlock anchor; }

# PID: succeeds for a live agent. Without an answer it counts as one, so that nobody reclaims its lock.
fm_harness_pid_alive() { [ "$(_fm_ask_fmlock liveness "${1-}")" != dead ]; }

FM_HARNESS_NAMES=(claude codex opencode grok kimi pi-signed pi cline)
FM_HARNESS_RE='claude|codex|opencode|grok|kimi|^pi(-signed)?$'

# PATH: prints the agent that a whole component names. The watcher asks of every pane, so this stays in the shell.
fm_harness_path_name() {
  local agent
  for agent in "${FM_HARNESS_NAMES[@]}"; do
    [[ /${1-}/ != */"$agent"/* ]] || { printf %s "$agent" && return; }
  done
  false
}

if [ -r "${BASH_SOURCE[0]%/*}/fm-cursor-lib.sh" ]; then . "${BASH_SOURCE[0]%/*}/fm-cursor-lib.sh"; fi
