# shellcheck shell=sh
# Sourced by the fm-*.sh launchers, with $bin set: firstmate's defaults for the home.
FM_HOME=${FM_HOME:-${FM_ROOT_OVERRIDE:-$(CDPATH='' cd -- "$bin/.." && pwd -P)}}
export FM_HOME
