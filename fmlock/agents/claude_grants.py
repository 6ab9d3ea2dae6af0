"""Claude Code's permissions for worktrees. `files` are the settings that it loads, and `file` gets the grants."""

import glob
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise

from fmlock.agents.setup import Grant, Json, Probe, first_setting, lookup
from fmlock.system.own_command import typed_command

_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")


def proposed(
    file: str, files: Sequence[str], folders: Sequence[str], probe: Probe, environ: Mapping[str, str]
) -> list[Grant]:
    """The grants that `init` proposes: fmlock's worktree commands, also outside a sandbox, and the `folders`."""
    fmlock = typed_command(environ)
    # Only `land` with no options, so that Claude still asks about an option which does more.
    commands = (f"{fmlock} worktree *", f"{fmlock} land")
    rules = tuple(f"Bash({each})" for each in commands)
    says = "run `fmlock worktree` and `fmlock land`, and enter those worktrees, unasked"
    found = [Grant(says, file, ("permissions", "allow"), rules)]
    if first_setting(probe, files, "sandbox", "enabled")[0] is True:
        says = "run those two outside its sandbox, and with them the set-up and the check"
        found.append(Grant(says, file, ("sandbox", "excludedCommands"), commands))
    if folders:
        otherwise = f"Start it with `--add-dir {folders[0]}`."
        keys = ("permissions", "additionalDirectories")
        found.append(Grant("work in the worktrees' folder", file, keys, tuple(folders), otherwise=otherwise))
    return found


def allows_entering(files: Sequence[str], argv: Sequence[str], probe: Probe) -> bool:
    """May fmlock allow EnterWorktree?

    Only if the user gave the grant and has no "ask" rule for that tool, since Claude lets a hook's answer overrule such
    a rule.
    """
    patterns = (os.path.join(each, name) for each in _MANAGED for name in ("*.json", "managed-settings.d/*.json"))
    managed = [path for pattern in patterns for path in glob.glob(pattern)]
    settings = [*map(probe.settings, [*files, *managed]), *_given_at_launch(argv, probe)]

    def rules(kind: str) -> list[str]:
        lists = (lookup(each, "permissions", kind) for each in settings)
        return [str(rule) for each in lists if isinstance(each, list) for rule in each]

    is_granted = any(
        rule.startswith("Bash(") and "fmlock" in rule and " worktree *)" in rule for rule in rules("allow")
    )
    return is_granted and not any(fnmatchcase("EnterWorktree", rule.partition("(")[0].strip()) for rule in rules("ask"))


def _given_at_launch(argv: Sequence[str], probe: Probe) -> list[Json]:
    """The settings of each `--settings` option, whether given as JSON or as a file."""
    words = "\0".join(argv).replace("\0--settings=", "\0--settings\0").split("\0")
    found = []
    for value in (value for option, value in pairwise(words) if option == "--settings"):
        with suppress(ValueError):
            found.append(json.loads(value) if value.lstrip().startswith("{") else probe.settings(value))
    return found
