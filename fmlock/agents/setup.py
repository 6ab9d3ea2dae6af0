"""How an adapter declares its registration. fmlock/install carries it out.

An adapter names every place that it may ever have written, and leaves empty those that it does not want now.
So one list serves to install, to repair and to uninstall.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol

from attrs import field, frozen

from fmlock.agents.hooks import PRE_TOOL, PROMPT, SESSION_START, Output, Reply
from fmlock.core import registration
from fmlock.core.findings import Finding
from fmlock.system import quoting
from fmlock.system.own_command import own_command
from fmlock.system.user_folders import profile_folder

Json = dict[str, Any]
SERVER_NAME = "fmlock"
# Who else uses the same registration. A shared registration holds no path of this machine.
Sharing = Literal["", "team", "plugin"]
TEAM_MARK = "--scope=team"


class RegisteredAgent(Protocol):
    """What a hook's command line needs of its agent's adapter."""

    name: str
    no_launcher_note: str

    def render(self, hook: str, reply: Reply) -> Output: ...


@frozen(slots=False)
class Hooks:
    """Groups of hooks by event, under the key "hooks" of a JSON file."""

    file: str
    events: dict[str, list[Json]] = field(factory=dict)
    comments: bool = False  # whether the harness allows them in this file
    optional: tuple[str, ...] = ()  # events that an earlier release did not register, and can do without


@frozen(slots=False)
class Server:
    """The MCP server, as the member SERVER_NAME of the object at `keys`."""

    file: str
    keys: tuple[str, ...]
    value: Json | None = None
    comments: bool = False


@frozen(slots=False)
class Approval:
    """`value`, as an item of the list at `keys` in a JSON or TOML file."""

    file: str
    keys: tuple[str, ...]
    wanted: bool = False
    comments: bool = False
    value: str = SERVER_NAME
    is_member: bool = False  # `value` is the member at `keys`, not a list item; the user's own value there is kept


@frozen(slots=False)
class TomlServer:
    """The MCP server, as the member SERVER_NAME of `table` in a TOML file."""

    file: str
    table: str
    value: Json | None = None


@frozen(slots=False)
class Plugin:
    """A file that is wholly fmlock's."""

    file: str
    text: str = ""


Registration = Hooks | Server | Approval | TomlServer | Plugin


@frozen(slots=False)
class Grant:
    """A permission that `init` proposes: `values` as items of the list at `keys`, or without keys a whole file."""

    says: str  # what the agent may then do, for the user
    file: str
    keys: tuple[str, ...]
    values: tuple[str, ...]
    comments: bool = False
    is_member: bool = False  # as in Approval
    carried: tuple[str, ...] = ()  # the user's own items, which a new list here would replace
    otherwise: str = ""  # what the user can do instead if the file cannot take the grant
    obstacle: str = ""  # why the agent would ignore the grant


@frozen(slots=False)
class Site:
    """Where hooks are registered: in `project`, or with `user` once for all homes."""

    project: str
    user: bool
    environ: Mapping[str, str]
    doorbell: str = ""  # the file whose change asks for a watcher; if shared or the user's, relative to any home
    mcp: bool = False
    repository: str = ""  # the root of the main worktree, if the project is in git
    worktree: str = ""  # the root of the project's own worktree
    is_tracked: Callable[[str], bool] = lambda _: False
    launcher: str = ""  # without one, the registration names this installation
    shared: Sharing = ""
    source: str = ""  # what `pipx install` takes, for those who share the registration and lack fmlock

    def in_project(self, *parts: str) -> str:
        return os.path.join(self.project, *parts)

    def user_folder(self, variable: str, *default: str) -> str:
        """The folder that an environment variable names, or else `default` below the user's home folder."""
        return os.path.abspath(self.environ.get(variable) or os.path.join(profile_folder(self.environ), *default))

    @property
    def _program(self) -> list[str]:
        return [self.launcher] if self.launcher else own_command()

    def _hook_arguments(self, *arguments: str) -> list[str]:
        if self.shared:
            return ["hook", *arguments, f"--scope={self.shared}"]
        return ["hook", *arguments, "--user"] if self.user else ["hook", *arguments]

    def hook_command(self, *arguments: str) -> list[str]:
        """The command line of `fmlock hook` with these arguments. If shared, the program's path begins with `~`."""
        return [*([f"~/{registration.LAUNCHER}"] if self.shared else self._program), *self._hook_arguments(*arguments)]

    def without_launcher(self) -> dict[str, str]:
        """The notice that each hook gives the user if the launcher is missing.

        Nothing is blocked then, since the launcher is the last thing to go when fmlock is uninstalled.
        """
        if self.shared:
            install = f"`pipx install {self.source}`" if self.source else "pipx or uv from its git repository"
            whose = "This project uses fmlock" if self.shared == "team" else "The fmlock plugin needs fmlock itself"
            fix = f"Install it with {install}, then run `fmlock init` in the project."
            return {SESSION_START: f"{whose}, which is not set up for you, so this session is not guarded. {fix}"}
        notice = "fmlock: its launcher is gone, so this session is not guarded. `fmlock init --repair` brings it back."
        return dict.fromkeys((SESSION_START, PROMPT), notice) if self.launcher else {}

    def _shell_parts(self, hook: str, agent: RegisteredAgent) -> tuple[str, str]:
        """Two parts of a hook's shell line: a test that ends the shell if there is no launcher, and the program."""
        program = f"~/{registration.LAUNCHER}" if self.shared else _for_shell(*self._program)
        if not (notices := self.without_launcher()):
            return "", program
        if hook not in notices:
            return f"test -r {program} || exit 0; ", program
        notice = f"{notices[hook]} {agent.no_launcher_note}".strip()
        answer = json.loads(agent.render(hook, Reply("", notice=notice)).stdout)
        return f"test -r {program} || exec echo {_for_shell(json.dumps(answer))}; ", program

    def shell_hook(self, hook: str, agent: RegisteredAgent) -> str:
        """A hook's command line for any shell, fish too.

        If the program crashes, a write is denied and anything else goes on.
        """
        if sys.platform == "win32" and self.launcher and not self.shared:
            return quoting.command(self.hook_command(hook, "--agent", agent.name))  # PowerShell 5 has no `||`
        start, program = self._shell_parts(hook, agent)
        arguments = _for_shell(*self._hook_arguments(hook, "--agent", agent.name))
        return f"{start}{program} {arguments} || exit {2 if hook == PRE_TOOL else 1}"

    def sh_hook(self, hook: str, agent: RegisteredAgent) -> str:
        """A hook's command line for a harness that runs `sh` and needs the hook's own exit status.

        No shell is left above the hook.
        """
        (start, program), arguments = self._shell_parts(hook, agent), _for_shell(*self._hook_arguments(hook))
        return f"{start}set -- {arguments}; . {program}" if start else f"exec {program} {arguments}"

    @property
    def server(self) -> Json | None:
        """The MCP server's command and arguments, or None if the server is not wanted."""
        program, *arguments = *self._program, "mcp"
        return {"command": program, "args": arguments} if self.mcp else None


def _for_shell(*words: str) -> str:
    """Quote words for a shell line that goes into an agent's settings."""
    # Separated from the name after it, a dollar sign is safe from a harness that expands variables in its settings.
    return shlex.join(words).replace("$", "$''")


@frozen(slots=False)
class Probe:
    """Read-only questions for an adapter's advice. Whatever cannot be found out comes back empty."""

    settings: Callable[[str], Json]  # a JSON or TOML file
    version: Callable[[str], tuple[int, ...]]  # of a program on PATH


Advice = list[Finding]


def is_ours(value: object) -> bool:
    """Does this text or JSON value call fmlock, by its launcher or by any installation?"""
    return registration.is_ours(value if isinstance(value, str) else json.dumps(value))


def own_hooks(settings: Json) -> list[tuple[str, int, int]]:
    """The event, group number and position in the group of each of fmlock's hooks in these settings."""
    events = settings.get("hooks")
    return [
        (event, group_number, number)
        for event, groups in (events.items() if isinstance(events, dict) else ())
        for group_number, group in enumerate(groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for number, hook in enumerate(group["hooks"])
        if is_ours(hook)
    ]


def first_setting(probe: Probe, paths: Iterable[str], *keys: str) -> tuple[object, str]:
    """The value at `keys` in the first of these files that has one, and that file. Otherwise `(None, "")`."""
    found = ((lookup(probe.settings(path), *keys), path) for path in paths)
    return next(((value, path) for value, path in found if value is not None), (None, ""))


def hooks_turned_off(probe: Probe, paths: Iterable[str], title: str) -> Advice:
    """A finding if `disableAllHooks` is in effect in these files."""
    disabled, path = first_setting(probe, paths, "disableAllHooks")
    message = f"`disableAllHooks` in {path} turns fmlock's hooks off"
    return [Finding("problem", title, message, "Remove that setting.")] if disabled is True else []


def lookup(settings: object, *keys: str) -> Any:
    """The value at `keys` in nested objects. None if it is missing or the settings have another shape."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
