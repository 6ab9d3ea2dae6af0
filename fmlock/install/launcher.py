"""The per-user launcher: the one file that names this installation, and that answers hooks if that is gone."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from fmlock import agents
from fmlock.agents.base import Harness
from fmlock.agents.hooks import PRE_TOOL, SESSION_START, Reply
from fmlock.core.registration import LAUNCHER, REPAIR
from fmlock.install import windows_launcher
from fmlock.install.changes import FileChanges
from fmlock.install.installation import THIS, Installation, named_in
from fmlock.system.own_command import PACKAGE_PARENT, own_command

_CURE = "Install fmlock again, and run `fmlock init --repair` from the new installation."
_DENIAL = (
    "fmlock: its installation is gone, so nothing can tell who owns this project, and writes here are denied.\n"
    f"{_CURE} Those commands are let through.\nTo go on unguarded, the user can run: rm ~/{LAUNCHER}"
)
_GONE = f"fmlock: its installation in {PACKAGE_PARENT} is gone."
_NOTICE = f"{_GONE} Writes in this project are denied, and results of tasks wait. {_CURE}"
_REPLIES = {"NOTICE": (SESSION_START, Reply("", notice=_NOTICE)), "DENIAL": (PRE_TOOL, Reply("", deny=_DENIAL))}


def path(environ: Mapping[str, str]) -> str:
    return os.path.join(os.path.abspath(environ.get("HOME") or os.path.expanduser("~")), *LAUNCHER.split("/"))


def program(environ: Mapping[str, str]) -> str:
    """The path that a registration calls. It has forward slashes on Windows too, since `is_ours` looks for those."""
    return path(environ).replace(os.sep, "/") + ".exe" if sys.platform == "win32" else path(environ)


def why_unavailable(environ: Mapping[str, str], project: str) -> str:
    """Why this project's hooks cannot call a launcher. Empty if they can."""
    folder = _nearest_existing(os.path.dirname(path(environ)))
    if is_unwritable(environ):
        return "" if installation(environ) == THIS else f"{folder} cannot be written"
    if "SUDO_UID" in environ and folder.stat().st_uid != _nearest_existing(project).stat().st_uid:
        return "under sudo it would be root's"
    return ""


def is_unwritable(environ: Mapping[str, str]) -> bool:
    """Is the launcher's folder impossible to create or to write in?"""
    folder = _nearest_existing(os.path.dirname(path(environ)))
    return not (folder.is_dir() and os.access(folder, os.W_OK))


def _nearest_existing(place: str) -> Path:
    """The path itself if it exists, or else its nearest parent that does."""
    return next(each for each in (Path(place), *Path(place).parents) if os.path.exists(each))


def plan(changes: FileChanges, environ: Mapping[str, str]) -> None:
    """Plan to write the launcher so that it runs this installation."""
    edit = changes.edit(path(environ))
    edit.after, edit.mark, edit.mode, edit.is_program = text(environ), b"", 0o755, True
    if sys.platform == "win32":
        changes.preparations.append(lambda files: windows_launcher.provide(files, program(environ)))


def installation(environ: Mapping[str, str]) -> Installation | None:
    """The installation that the launcher runs. None if the launcher is missing or names none."""
    try:
        return min(named_in(os.fsdecode(Path(path(environ)).read_bytes())), default=None)
    except OSError:
        return None


def text(environ: Mapping[str, str]) -> str:
    """The text that the launcher should have on this platform."""
    return text_for_windows(program(environ)) if sys.platform == "win32" else _script()


def text_for_windows(program: str) -> str:
    def by_agent(hook: str, reply: Reply) -> dict[str, tuple[str, int]]:
        outputs = {"": agents.DEFAULT.render(hook, reply)} | {
            each.name: each.render(hook, reply) for each in agents.supported()
        }
        return {name: (output.stdout, output.status) for name, output in outputs.items()}

    return windows_launcher.text(program, _placeholders() | {name: by_agent(*each) for name, each in _REPLIES.items()})


def _placeholders() -> dict[str, str]:
    """The values that both forms of the launcher need, by placeholder name."""
    supported = agents.supported()
    tools = [tool for each in supported for tool in (*each.edit_tools, *each.patch_tools, *each.shell_tools)]
    return {
        "PYTHON": sys.executable,
        "LIBRARY": os.__file__,  # a virtual environment's `python` outlives an upgrade of the system's
        "ENTRY": os.path.join(PACKAGE_PARENT, "fmlock", "launch.py"),
        "GONE": f"{_GONE} {_CURE}",
        "REPAIR": REPAIR,
        "TOOL_FIELDS": "tool_name|toolName",
        "TOOLS": _any_of(tools),
        "PATH_FIELDS": _any_of(each.path_field(tool) for each in supported for tool in each.edit_tools),
        "FOLDER_FIELDS": _any_of(each.shell_directory for each in supported),
        "TEXT_FIELDS": _any_of(["command", *(each.patch_field for each in supported)]),
    }


def _script() -> str:
    """The POSIX launcher: launcher.sh with its placeholders filled in."""
    code = {
        "COMMAND": shlex.join(own_command()),
        "NOTICE": _reply_code(*_REPLIES["NOTICE"]).replace("\n", "\n  "),
        "DENIAL": _reply_code(*_REPLIES["DENIAL"]),
    }
    code |= {name: shlex.quote(word) for name, word in _placeholders().items()}
    template = Path(__file__).with_suffix(".sh").read_text(encoding="utf-8")
    return re.sub(r"@([A-Z_]+)@", lambda found: code[found[1]], template)


def _any_of(names: Iterable[str]) -> str:
    """The distinct, non-empty names joined by `|`, as a regular expression."""
    return "|".join(filter(None, dict.fromkeys(names)))


def _reply_code(hook: str, reply: Reply) -> str:
    """Shell code that gives the reply in the dialect of the agent that the arguments name."""

    def answer(agent: Harness) -> str:
        output = agent.render(hook, reply)
        return f"printf '%s\\n' {shlex.quote(output.stdout.rstrip())}; exit {output.status}"

    usual = answer(agents.DEFAULT)
    cases = [f'*" --agent {each.name} "*) {answer(each)} ;;' for each in agents.supported() if answer(each) != usual]
    return "\n".join(["case $arguments in", *cases, f"*) {usual} ;;", "esac"])
