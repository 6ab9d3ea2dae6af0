"""How an adapter declares its registration. Only `init` and `doctor` load this; fmlock/install carries it out.

An adapter names every place that it may ever have written, and leaves empty those that it does not want now.
So one list serves to install, to repair and to uninstall.
"""

import json
import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from attrs import field, frozen

from fmlock.core.findings import Finding
from fmlock.harnesses.base import PRE_TOOL
from fmlock.system.own_command import own_command

Json = dict[str, Any]
SERVER_NAME = "fmlock"
# Every registration holds this, whichever installation wrote it and wherever that has gone since.
MARK = "from fmlock.launch import main"


@frozen
class Hooks:
    """Groups of hooks by event, under the key "hooks" of a JSON file."""

    file: str
    events: dict[str, list[Json]] = field(factory=dict)
    comments: bool = False  # whether the harness allows them in this file
    optional: tuple[str, ...] = ()  # events that an earlier release did not register, and can do without


@frozen
class Server:
    """The MCP server, as the member SERVER_NAME of the object at `keys`."""

    file: str
    keys: tuple[str, ...]
    value: Json | None = None
    comments: bool = False


@frozen
class Approval:
    """SERVER_NAME, as an item of the list at `keys`."""

    file: str
    keys: tuple[str, ...]
    wanted: bool = False
    comments: bool = False


@frozen
class TomlServer:
    """The MCP server, as the member SERVER_NAME of `table` in a TOML file."""

    file: str
    table: str
    value: Json | None = None


@frozen
class Plugin:
    """A file that is wholly fmlock's."""

    file: str
    text: str = ""


Registration = Hooks | Server | Approval | TomlServer | Plugin


@frozen
class Site:
    """Where hooks are registered: in `project`, or with `user` once for all homes."""

    project: str
    user: bool
    environ: Mapping[str, str]
    doorbell: str = ""  # the file whose change asks for a watcher; with `user`, relative to any home
    mcp: bool = False
    repository: str = ""  # the root of the main worktree, if the project is in git
    worktree: str = ""  # the root of the project's own
    is_tracked: Callable[[str], bool] = lambda _: False

    def in_project(self, *parts: str) -> str:
        return os.path.join(self.project, *parts)

    def user_folder(self, variable: str, *default: str) -> str:
        home = self.environ.get("HOME") or os.path.expanduser("~")
        return os.path.abspath(self.environ.get(variable) or os.path.join(home, *default))

    def hook_command(self, *arguments: str) -> list[str]:
        return own_command("hook", *arguments, *(["--user"] if self.user else []))

    def shell_hook(self, hook: str, agent: str) -> str:
        """Should the program be gone or crash, a write is denied and anything else goes on.

        Left to itself the shell would exit 127, which one harness reads as "allow" and another as "block".
        """
        # Parted from the name after it, a dollar sign is safe from a harness that expands variables in its settings.
        command = shlex.join(self.hook_command(hook, "--agent", agent)).replace("$", "$''")
        return f"{command} || exit {2 if hook == PRE_TOOL else 1}"

    @property
    def server(self) -> Json | None:
        program, *arguments = own_command("mcp")
        return {"command": program, "args": arguments} if self.mcp else None


@frozen
class Probe:
    """Read-only questions for an adapter's advice. Whatever cannot be found out comes back empty."""

    settings: Callable[[str], Json]  # a JSON or TOML file
    version: Callable[[str], tuple[int, ...]]  # of a program on PATH


Advice = list[Finding]


def is_ours(value: object) -> bool:
    return MARK in json.dumps(value)


def own_hooks(settings: Json) -> list[tuple[str, int, int]]:
    """The event, group and position of each."""
    events = settings.get("hooks")
    return [
        (event, group_number, number)
        for event, groups in (events.items() if isinstance(events, dict) else ())
        for group_number, group in enumerate(groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for number, hook in enumerate(group["hooks"])
        if is_ours(hook)
    ]


def lookup(settings: object, *keys: str) -> Any:
    """None wherever the settings have another shape."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
