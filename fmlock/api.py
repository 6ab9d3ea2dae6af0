"""The Python library. Import these names from `fmlock`; docs/library.md describes them.

The caller may be a script run by a shell tool or a server that outlives sessions. So every call reads the process tree
afresh, and no call trusts an inherited pid or overwrites the session id in the lock.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from attrs import evolve

from fmlock.agents import by_name
from fmlock.core.identity import Caller
from fmlock.core.ownership import REFUSED, UNIDENTIFIED, Decision
from fmlock.core.values import Snapshot
from fmlock.errors import Misuse
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.home.state_dir import StateDir
from fmlock.lock.lock import Lock
from fmlock.lock.refusals import unidentified
from fmlock.sessions.host import find_host, followed, project_directory
from fmlock.sessions.resolution import Session, named_caller, resolve
from fmlock.system.machine import System


class _LockThatKeepsItsId(Lock):
    """A lock that never replaces the owner's recorded session id with the caller's.

    The caller's id may have gone stale since it was looked up. The id is dropped in `judge` because `acquire` judges
    again under the mutex.
    """

    def judge(self, caller: Caller, inherits: tuple[str, ...] = ()) -> Decision:
        decision = super().judge(caller, inherits)
        return evolve(decision, caller=evolve(caller, session="")) if decision.has_new_id else decision


class Project:
    """One home, as seen by the agent session that this process works for. Safe to share between threads."""

    def __init__(self, path: str | os.PathLike[str], state: StateDir, *, system: System | None = None) -> None:
        """Refer to the home at `path` without touching any file. `system` is for tests: see `fmlock.testing`."""
        if not isinstance(state, StateDir):
            raise TypeError(f"state must be a StateDir, not {type(state).__name__}")
        system = system or System()
        self._home = Home(os.path.normpath(os.path.join(system.working_directory(), path)), state, system)
        self._meta: Mapping[str, object] | None = None
        self._follows = False

    @classmethod
    def _of(cls, home: Home, meta: Mapping[str, object] | None = None, *, follows: bool) -> "Project":
        """A Project for a home that is already located. With `follows`, it follows its session into a worktree."""
        project = cls.__new__(cls)
        project._home, project._meta, project._follows = home, meta, follows
        return project

    def _current(self) -> Home:
        """The home that a call should use now, with its settings read afresh."""
        return (followed(self._home, self._meta) if self._follows else self._home).with_fresh_settings()

    def __repr__(self) -> str:
        return f"Project({self.path!r}, {self.state!r})"

    @property
    def path(self) -> str:
        """The home directory."""
        return self._current().path

    @property
    def state(self) -> StateDir:
        return self._current().state

    def for_request(self, meta: Mapping[str, object] | None) -> "Project":
        """This project for one MCP request, given its `_meta`, where a shared agent server names the session."""
        return self._of(self._home, meta, follows=self._follows)

    def current_session(self, session_id: str | None = None) -> Session:
        """The session that a write made now belongs to, or `session_id` as given. Raises Unresolved."""
        home = self._current()
        return resolve(home, find_host(home, self._meta), session_id)

    def check(self) -> bool:
        """Does the calling session own the home? Raises Unidentified if that cannot be told. Never waits."""
        home = self._current()
        host, lock = find_host(home, self._meta), Lock(home)
        decision = lock.check(host.caller)
        owner = decision.view.binding
        # A proven process needs no id, so the session records are read only for the few owners that do.
        if decision.rule.outcome == REFUSED and owner and (owner.pooled or host.caller.pooled or not owner.proven):
            decision = lock.check(named_caller(home, host))
        if decision.rule.outcome == UNIDENTIFIED:
            raise lock.refusal(decision)
        return decision.is_owner

    def acquire(self, *, wait: float = 0.0) -> Snapshot:
        """Take the home for the calling session, waiting up to `wait` seconds. The owner gets its own tenure."""
        if not 0 <= wait < float("inf"):
            raise Misuse(f"cannot wait for {wait} seconds")
        home = self._current()
        caller, lock = self._caller(home), _LockThatKeepsItsId(home)
        if caller.anchor and not caller.session and by_name(caller.harness).needs_session:
            problem = f"no session id is on record for {caller.harness} (pid {caller.anchor.pid})"
            raise unidentified(evolve(caller, problem=problem))
        snapshot = lock.acquire(caller, upgrade=True, wait=wait).snapshot or lock.snapshot(caller)
        lock.restore_keeper(snapshot)
        return snapshot

    def snapshot(self) -> Snapshot:
        """The calling session's tenure, to fence later writes with. Never acquires: raises NotOwner."""
        home = self._current()
        return Lock(home).snapshot(self._caller(home))

    def fenced(self, snapshot: Snapshot) -> AbstractContextManager[None]:
        """Run the body only if the snapshot's tenure still lasts, and keep the tenure from ending meanwhile.

        Raises Fenced on entry if the tenure is over.

        The body holds the home's mutex: keep it short, and call nothing here from it but `current_session`.
        """
        return _fenced(self._current(), _require_snapshot(snapshot))

    def release(self, snapshot: Snapshot) -> None:
        """End the snapshot's tenure, for the whole session. Raises Fenced if it is over already."""
        Lock(self._current()).end_tenure(_require_snapshot(snapshot), "released through the library")

    def _caller(self, home: Home) -> Caller:
        return named_caller(home, find_host(home, self._meta))


@contextmanager
def _fenced(home: Home, snapshot: Snapshot) -> Iterator[None]:
    with Lock(home).fenced(snapshot):
        yield


def _require_snapshot(snapshot: Snapshot) -> Snapshot:
    """Return `snapshot`, or raise TypeError if it is not a Snapshot."""
    if not isinstance(snapshot, Snapshot):
        raise TypeError(f"expected a Snapshot, not {type(snapshot).__name__}")
    return snapshot


def find_project(start: str | os.PathLike[str] | None = None, *, system: System | None = None) -> Project:
    """Find the project as the command line does. Meant for a program's entry point. Raises NoHome.

    The search begins at `start`; by default at the working directory or, in an MCP server, the agent's project. A
    server's project follows its session into a worktree.
    """
    system = system or System()
    of_server = project_directory(system) if start is None else ""
    return Project._of(locate(system, start=of_server if start is None else os.fspath(start)), follows=bool(of_server))
