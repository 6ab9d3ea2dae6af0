"""The three scripts in a firstmate checkout that fmlock stands in for: ours, theirs, and what git knows of them."""

import os
import re
import shlex
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from attrs import define, field

from fmlock.core import codec
from fmlock.core.registration import DIRECT_MARK
from fmlock.errors import GitRefused
from fmlock.firstmate import layout
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.install import changes, survey
from fmlock.system.machine import System
from fmlock.system.own_command import PACKAGE_PARENT, own_command

LIBRARY = "fm-session-lock-lib.sh"
# The launchers that bring fmlock's own startup and supervision in place of firstmate's.
OTHER_LAUNCHERS = (
    "fm-sessionstart-run.sh",
    "fm-startup-network.sh",
    "fm-claude-stop-autoarm.sh",
    "fm-turnend-guard.sh",
)
_FINDS_FMLOCK = re.compile(r'^ *(local fmlock|fmlock=.*|\[ -x "\$fmlock" \].*)\n', re.MULTILINE)
_DEFINITION = re.compile(r"^(fm_\w+(?=\(\))|FM_\w+(?==))", re.MULTILINE)


@define
class FormerScripts:
    """The receipt of `init --firstmate`: how things stood before it, where neither git nor the files can tell."""

    scripts: dict[str, str | None] = field(factory=dict)  # the user's own text, or None for no file
    hidden: list[str] = field(factory=list)  # scripts that were marked assume-unchanged already
    added: dict[str, list[str]] = field(factory=dict)  # the agents that had no hooks, by "project" and "user"
    had_state: bool = True
    had_link: bool = False
    aside: str = ""  # the name in `.fmlock` under which the earlier state directory is kept


def ours(name: str) -> str:
    """The text of fmlock's version of a script, as installed. It names this installation and needs nothing on PATH."""
    in_wheel, in_checkout = (Path(PACKAGE_PARENT, folder, name) for folder in ("fmlock/bin", "bin"))
    text = _FINDS_FMLOCK.sub("", (in_wheel if in_wheel.exists() else in_checkout).read_text())
    origin = f"# Written by `fmlock init --firstmate`. If fmlock is gone, `git checkout bin/{name}` undoes that."
    return re.sub(r"(?m)^# Link it, .*", origin, text).replace('"$fmlock"', shlex.join(own_command()))


class Scripts:
    """The scripts in one firstmate checkout's bin/."""

    def __init__(self, system: System, project: str) -> None:
        self._system, self._project = system, project

    @cached_property
    def _checkout(self) -> Checkout | None:
        return survey.checkout_of(self._system, self._project)

    def path(self, name: str) -> str:
        return os.path.join(self._project, "bin", name)

    def text(self, name: str) -> str:
        return survey.text_of(self._system, self.path(name))

    def is_installed(self, name: str) -> bool:
        """Is this script fmlock's version, from any installation?"""
        return DIRECT_MARK in self.text(name)

    @cached_property
    def receipt(self) -> FormerScripts | None:
        """What `init --firstmate` recorded, or None if there is no receipt. Raises Unusable if it is damaged."""
        path = os.path.join(self._project, layout.RECEIPT)
        text = changes.read(self._system.files, path).before
        try:
            return None if text is None else codec.loads(text, FormerScripts)
        except ValueError as error:
            raise changes.Unusable(path, f"{error}. If it is deleted, git supplies firstmate's scripts") from None

    def theirs(self, name: str) -> str | None:
        """Firstmate's version of a script: from the file, else from the receipt, else from git."""
        if not self.is_installed(name):
            return self.text(name)
        saved = self.receipt.scripts if self.receipt else {}
        return saved[name] if name in saved else self.in_git(name)

    def _git(self, *arguments: str) -> str:
        return Git(self._checkout, self._system.environ).run("-C", self._project, *arguments) if self._checkout else ""

    def in_git(self, name: str) -> str | None:
        """The text that `git checkout` would give this script, or None if git has none."""
        with suppress(GitRefused):
            return self._git("cat-file", "--filters", f":./bin/{name}") or None
        return None

    def hidden(self) -> dict[str, bool]:
        """For each script that git tracks, whether it is marked assume-unchanged."""
        lines = self._git("ls-files", "-v", "--", *(f"bin/{name}" for name in layout.SCRIPTS)).splitlines()
        return {os.path.basename(line): line[0].islower() for line in lines}

    def hide(self, names: list[str], *, wanted: bool) -> None:
        """Set or clear the scripts' assume-unchanged flag.

        Firstmate does not update a checkout that `git status` calls dirty.
        """
        if names:
            flag = "--assume-unchanged" if wanted else "--no-assume-unchanged"
            self._git("update-index", flag, "--", *(f"bin/{name}" for name in names))

    def changed_upstream(self) -> list[str]:
        """The paths of the scripts that the next update would change, as far as git has fetched it."""
        with suppress(GitRefused):  # no upstream
            paths = (f"bin/{name}" for name in layout.SCRIPTS)
            return self._git("diff", "--name-only", "HEAD...@{upstream}", "--", *paths).split()
        return []

    def why_unfit(self) -> tuple[str, str] | None:
        """Why our scripts cannot replace firstmate's, and the fix. None if they can."""
        by_hand = [name for name in OTHER_LAUNCHERS if '"$fmlock"' in self.text(name)]
        if launchers := by_hand + [name for name in layout.SCRIPTS if os.path.islink(self.path(name))]:
            paths = " ".join(f"bin/{name}" for name in launchers)
            return f"fmlock's launchers or links stand in place of {paths}", f"`git checkout {paths}` undoes that."
        if names := self._missing_from_library():
            fact = f"this firstmate's scripts use {', '.join(names)}, which fmlock's {LIBRARY} lacks"
            return fact, "Upgrade fmlock, or leave firstmate its own lock with `fmlock init --firstmate --uninstall`."
        return None

    def _missing_from_library(self) -> list[str]:
        """The names that firstmate's library defines, its other scripts use, and our library lacks."""
        names = set(_DEFINITION.findall(self.theirs(LIBRARY) or "")) - set(_DEFINITION.findall(ours(LIBRARY)))
        others = (path for path in Path(self._project, "bin").rglob("*.sh") if path.name not in layout.SCRIPTS)
        code = (re.sub(r"(?m)^\s*#.*", "", survey.text_of(self._system, str(path))) for path in others)
        return sorted(names.intersection(word for text in code for word in re.findall(r"\b(?:fm|FM)_\w+", text)))
