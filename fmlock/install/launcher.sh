#!/bin/sh
# Written by `fmlock init`, which overwrites any edit. Every registration calls this, and it runs the installation
# that ran `init` last. Claude Code's hooks source it, to save a shell.

# A host that drops a hook's arguments still sends the payload, which nothing here may take for code.
[ $# -gt 0 ] || exit 0
if [ -x @PYTHON@ ] && [ -f @LIBRARY@ ] && [ -f @ENTRY@ ]; then
  exec @COMMAND@ "$@"
fi

# The installation is gone. A write in a project is denied, since nothing can tell who owns that. All else goes on.
if [ "$1" != hook ]; then
  printf '%s\n' @GONE@ >&2
  exit 127
fi
export LC_ALL=C PATH="$PATH:/usr/bin:/bin"
arguments=" $* "

# The text of each of the payload's fields whose name matches $1. A quote inside a text has a backslash before it.
texts() {
  printf '%s\n' "$payload" | grep -oE "[{,] *\"($1)\" *: *\"([^\"\\]|\\\\.)*\"" | sed 's/^[^:]*: *"//; s/"$//'
}

is_in_project() (
  case $1 in /*) folder=$1 ;; *) folder=$here/$1 ;; esac
  until [ -d "$folder/" ]; do folder=${folder%/*}; done
  cd -P "$folder/" 2>/dev/null || exit 1
  folder=$PWD
  until [ -d "$folder/.fmlock" ]; do
    if [ -f "$folder/.git" ]; then # a linked worktree, or a submodule
      main=$(sed -n 's|^gitdir: \(.*\)/\.git/worktrees/[^/]*$|\1|p' "$folder/.git")
      [ -n "$main" ] && cd "$folder" && [ -d "$main/.fmlock" ] && exit 0
    fi
    [ -n "$folder" ] && [ ! -d "$folder/.git" ] || exit 1
    folder=${folder%/*}
  done
)

any_in_project() {
  while IFS= read -r place; do
    [ -n "$place" ] && is_in_project "$place" && return 0
  done
  return 1
}

case $arguments in *" pre-tool "* | *" session-start "* | *" turn-end "*) ;; *) exit 0 ;; esac
payload=$(tr -d '\n')
here=$(texts cwd | sed 1q)
[ -d "$here" ] || here=$PWD

case $arguments in *" session-start "* | *" turn-end "*)
  is_in_project . || exit 0
  @NOTICE@
  ;;
esac

texts @TOOL_FIELDS@ | grep -qxE @TOOLS@ || exit 0
printf '%s\n' "$payload" | grep -qE @REPAIR@ && exit 0
places=$(texts @PATH_FIELDS@)
case $places in "" | *\\*) # a command, a patch, or a path in escapes: where it runs, and whatever it names
  places=$(printf '%s\n' . "$FM_HOME" && texts @FOLDER_FIELDS@ && texts @TEXT_FIELDS@ | tr -s " =<>;&|()'\"\\\\" '\n' | grep '^/' | sort -u)
  ;;
esac
printf '%s\n' "$places" | any_in_project || exit 0
@DENIAL@
