"""What the MCP tools do. None runs a command, since the server is outside the agent's sandbox."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from attrs import evolve, frozen

from fmlock import reports
from fmlock.core import policy
from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.errors import Misuse, NoHome
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.sessions.host import find_host, followed, project_directory
from fmlock.sessions.resolution import Session, Unresolved, named_caller, resolve
from fmlock.system.files import DIRECTORY
from fmlock.system.machine import System
from fmlock.tasks import launching, listing
from fmlock.wakes import notes


@frozen(slots=False)
class Whoami:
    """The result of the `whoami` tool."""

    session: str
    harness: str
    pid: int
    source: str
    owner: bool
    home: str


class Request:
    """One tool call. Calls run on threads and the server outlives sessions, so nothing is kept between them."""

    def __init__(self, system: System, places: Mapping[str, str], meta: Mapping[str, object] | None) -> None:
        self._system, self._places, self._meta = system, places, meta

    @cached_property
    def _home(self) -> Home:
        home = locate(self._system, self._places, start=project_directory(self._system))
        return home if self._places else followed(home, self._meta)

    def whoami(self) -> Whoami:
        host = find_host(self._home, self._meta)
        session = resolve(self._home, host)
        owner = Lock(self._home).judge(named_caller(self._home, host)).is_owner
        return Whoami(session.id, session.harness, session.pid, session.source, owner, self._home.path)

    def status(self) -> reports.Status:
        return reports.status(self._home, named_caller(self._home, find_host(self._home, self._meta)))

    def sessions(self) -> dict[str, object]:
        return {"sessions": reports.sessions(self._home)}

    def tasks(self) -> dict[str, object]:
        return {"tasks": listing.recent(self._home)}

    def watch(self, pid: int | None, file: str | None, name: str | None, timeout: float | None) -> dict[str, object]:
        home = self._home
        host = find_host(home, self._meta)
        caller = evolve(host.caller, session=resolve(home, host).id) if host.caller.anchor else host.caller
        path = os.path.join(home.path, file) if file else file
        job = launching.watch_job(home, pid=pid, path=path, timeout=timeout)
        task = launching.start(home, caller, job, name=name, event=policy.at_mcp_watch)
        return {"task": task, "message": "End your turn: the result will reach you, so do not poll."}

    def note(self, text: str, session_id: str | None, project: str | None) -> notes.SentNote:
        # Models fill optional arguments with empty text.
        home, origin = self._target(project) if project else (self._home, None)
        host = find_host(home, self._meta)
        session = resolve(home, host, session_id or None, origin=origin)
        caller = named_caller(home, host)
        return notes.leave(home, caller, self._author(session, origin or home), text)

    def _author(self, session: Session, own: Home) -> str:
        """The signature for a note. An id that the caller supplied is marked so, unless it proves to be its own."""
        if session.harness:
            return notes.signature(session.harness, session.id, session.pid)
        host = find_host(own, self._meta)
        with suppress(Unresolved):
            if host.caller.harness and (actual := resolve(own, host)).id == session.id:
                return self._author(actual, own)
        return f"session {session.id} (as named by {_describe(host.caller)})"

    def _target(self, project: str) -> tuple[Home, Home | None]:
        """The home that `project` is in, and the server's own if that is another. No home is ever created."""
        system = self._system
        try:
            own = self._home
        except NoHome:
            own = None
        path = os.path.join(own.path if own else system.working_directory(), os.path.expanduser(project))
        found = system.files.info(path, follow=True) if project.isprintable() else None
        if not (found and found.kind == DIRECTORY):
            raise Misuse(f"the project {one_line(project)!r} is not a directory")
        mine = own and system.files.real_path(own.path)
        other = None if mine == system.files.real_path(path) else locate(system, start=path, environ={})
        return (other, own) if other and other.path != mine else (self._home, None)


def _describe(caller: Caller) -> str:
    return f"{caller.harness} pid {caller.run[0].pid}" if caller.run else "an MCP client"
