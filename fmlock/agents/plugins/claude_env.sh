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
# A sub-agent cannot stay in a worktree, and starts each command with `cd DIR &&`.
if [ -n "${ZSH_VERSION-}" ]; then
  eval 'chpwd_functions+=(_fmlock_follow)'
elif [ -n "${BASH_VERSION-}" ]; then
  # A user's own `cd` still runs. It may be exported, so the new one must work in a script that has nothing else of ours.
  eval 'declare -F cd >/dev/null || function cd { builtin cd "$@"; }'
  eval "function cd {
    _fmlock_$(declare -f cd)
    _fmlock_cd \"\$@\" && if declare -F _fmlock_follow >/dev/null; then _fmlock_follow; fi
  }"
fi
