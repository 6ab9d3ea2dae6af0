"""The inline shell of Claude Code's skills and commands, which runs as one is loaded and passes no hook of its own."""

import glob
import os
import re
import shlex

from fmlock.agents.base import Payload, object_in, text_in
from fmlock.errors import StateError
from fmlock.system.files import Files, lineage

# Claude's built-in skills have no file, and a live test shows that loading them writes nothing.
BUILT_IN = ("code-review", "security-review", "simplify", "init", "run", "loop", "claude-api", "update-config")
_INLINE = re.compile(r"```!\s*(.*?)```|(?<!\S)!`([^`]+)`", re.DOTALL)


def inline_shell(files: Files, payload: Payload, folders: list[str], config: str) -> str:
    """One script with the inline commands of every file that the called skill's name could mean.

    A skill that is not found gives a command that the gate cannot read.
    """
    given = object_in(payload, "tool_input")
    name, arguments = text_in(given, "skill").strip().removeprefix("/"), text_in(given, "args")
    plugin, _, short = name.rpartition(":")
    roots = [config, *(os.path.join(each, ".claude") for folder in filter(None, folders) for each in lineage(folder))]
    paths = [path for root in roots for path in _files_of(root, name)]
    if plugin.isprintable() and plugin:
        cached = os.path.join(glob.escape(config), "plugins", "cache", "*", glob.escape(plugin), "*")
        paths += [path for root in glob.glob(cached) for path in _files_of(root, short)]
    try:
        found = {path: data for path in paths if (data := files.read(path, 1 << 20, follow=True)) is not None}
    except (StateError, ValueError):
        found = {}
    commands = [
        (block or span).replace("$ARGUMENTS", arguments).replace("${CLAUDE_SKILL_DIR}", os.path.dirname(path))
        for path, data in found.items()
        for block, span in _INLINE.findall(data.decode("utf-8", "replace"))
    ]
    if not (found or name in BUILT_IN):
        return shlex.join(["skill", name, "(not found)"])
    return "\n".join(f"(\n{each}\n)" for each in commands)


def _files_of(root: str, name: str) -> list[str]:
    """The paths below `root` at which a skill or a command of this name could be."""
    return [
        os.path.join(root, "skills", name, "SKILL.md"),
        os.path.join(root, "commands", name.replace(":", "/") + ".md"),
    ]
