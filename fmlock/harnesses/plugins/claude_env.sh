# Gives a shell the variables of the worktree that it is in. _fmlock_env, which runs `fmlock env`, is defined above.
_fmlock_follow() {
  local top="$PWD" own_port=
  while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
  # Only a linked worktree or a submodule has a `.git` file, so no other folder's commands pay for a Python.
  [ -f "$top/.git" ] || top=
  if [ "$top" != "${_fmlock_top-}" ]; then
    # A port that the command has chosen before its `cd` stands.
    [ "${PORT-}" = "$_fmlock_port" ] || own_port=${PORT-}
    eval "${fmlock_undo-}"
    fmlock_undo= _fmlock_top=$top
    [ -z "$top" ] || eval "$(_fmlock_env 2>/dev/null </dev/null)"
    if [ -n "$own_port" ]; then export PORT="$own_port"; else _fmlock_port=${PORT-}; fi
  fi
}
_fmlock_port=${PORT-}
_fmlock_follow
# A sub-agent cannot stay in a worktree, and starts each command with `cd DIR &&`. A user's own `cd` is left alone.
if [ -n "${ZSH_VERSION-}" ]; then
  eval 'chpwd_functions+=(_fmlock_follow)'
elif [ -n "${BASH_VERSION-}" ] && ! declare -F cd >/dev/null; then
  eval 'function cd { builtin cd "$@" && _fmlock_follow; }'
fi
