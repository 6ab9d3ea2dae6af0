"""The versions of each agent on which this user's hooks have fired: one empty file for each, for `doctor`."""

import os
from contextlib import suppress

from fmlock.agents.base import Harness, Payload
from fmlock.core.identity import Caller
from fmlock.errors import FmlockError
from fmlock.home import Home
from fmlock.sessions import hosts
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder


def _path(system: System, harness: str, mark: str) -> str:
    return os.path.join(user_state_folder(system.environ), "hooks-seen", f"{harness}-{mark}")


def _file_mark(system: System, program: str) -> str:
    """A stand-in version for an executable that states none: its size and modification time, which upgrades change."""
    found = system.files.info(program, follow=True) if program else None
    return f"file-{found.size}-{found.modified:.0f}" if found else ""


def record(home: Home, caller: Caller, agent: Harness, payload: Payload) -> None:
    """Note that a hook fired on this version of the agent.

    Call it at session start, before the session is recorded. Errors are ignored: this is only a hint, and must never
    make a hook fail.
    """
    system, process = home.system, caller.process
    with suppress(FmlockError, ValueError):
        # Only a process's first session counts: by a later one, an upgrade may have replaced the agent's files.
        if not (process and caller.life and caller.harness == agent.name) or hosts.read(home, caller.life):
            return
        mark = agent.version_of(system, process, payload)
        mark = mark or _file_mark(system, agent.program_file(system, process, payload))
        if mark and not system.files.info(path := _path(system, agent.name, mark)):
            system.files.make_directory(os.path.dirname(path))
            system.files.overwrite(path, b"")


def were_seen(system: System, harness: str, *, version: str, program: str) -> bool:
    """Whether a hook has fired on this version of the agent, or from this very executable."""
    marks = filter(None, (version, _file_mark(system, program)))
    return any(system.files.info(_path(system, harness, mark)) for mark in marks)
