"""The types that hold a home's settings."""

from typing import Literal, NewType

from attrs import frozen

from fmlock.core.literals import values_of
from fmlock.settings.schema import SHELL

Acquire = Literal["start", "first-write"]
AT_START, FIRST_WRITE = values_of(Acquire)
Handover = Literal["ask", "idle"]
ON_REQUEST, WHEN_IDLE = values_of(Handover)
Argv = NewType("Argv", tuple[str, ...])


@frozen(slots=False)
class Step:
    """One `[[startup]]` or `[[network]]` command."""

    command: Argv
    name: str = ""
    mutates: bool = False

    @property
    def label(self) -> str:
        """The step's name, or else its shell command or its program."""
        return self.name or self.command[-1 if self.command[:-1] == SHELL else 0]


@frozen(slots=False)
class Settings:
    """A home's settings, with their defaults. `schema.KEYS` says how each is spelt and checked."""

    acquire: Acquire = AT_START
    handover: Handover = ON_REQUEST
    firstmate: bool = False
    legacy_locks: bool = True  # fm-remove-legacy-lock-compat
    startup: tuple[Step, ...] = ()
    startup_timeout: float = 20.0
    network: tuple[Step, ...] = ()
    network_timeout: float = 120.0
    watcher: tuple[str, ...] = ()
    wakes_per_hour: int = 60
    notify: tuple[str, ...] = ()
    notify_after: float = 600.0
    gate_allow: tuple[str, ...] = ()
    gate_deny: tuple[str, ...] = ()
    gate_checks: tuple[str, ...] | None = ()  # the project's own; None turns the usual ones off too
    mcp_guarded_tools: tuple[str, ...] = ()
    worktree_folder: str = ""
    worktree_setup: tuple[str, ...] = ()
    worktree_teardown: tuple[str, ...] = ()
    land_check: tuple[str, ...] = ()
    land_timeout: float = 1800.0
    land_keep: tuple[str, ...] = ()
    # The faults found in the file. Each names the file and the key.
    problems: tuple[str, ...] = ()
