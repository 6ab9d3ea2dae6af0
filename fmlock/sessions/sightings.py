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
    """For a lone executable, which says nothing of its version. An upgrade changes this."""
    found = system.files.info(program, follow=True) if program else None
    return f"file-{found.size}-{found.modified:.0f}" if found else ""


def record(home: Home, caller: Caller, agent: Harness, payload: Payload) -> None:
    """At session start, before the session is recorded. A hint must never make a hook fail."""
    system, process = home.system, caller.process
    with suppress(FmlockError, ValueError):
        # By a process's later sessions, an upgrade may have replaced the files that it was started from.
        if not (process and caller.life and caller.harness == agent.name) or hosts.read(home, caller.life):
            return
        mark = agent.version_of(system, process, payload)
        mark = mark or _file_mark(system, agent.program_file(system, process, payload))
        if mark and not system.files.info(path := _path(system, agent.name, mark)):
            system.files.make_directory(os.path.dirname(path))
            system.files.overwrite(path, b"")


def were_seen(system: System, harness: str, *, version: str, program: str) -> bool:
    marks = filter(None, (version, _file_mark(system, program)))
    return any(system.files.info(_path(system, harness, mark)) for mark in marks)
