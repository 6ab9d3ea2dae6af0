"""Migrates the state of releases that kept a file for each fact: the files go into the record, and are then removed.

A reader adds them to what it reads, and the first transaction commits that. Adding them again changes nothing, so a
crash before they are gone does no harm. A file that cannot be read is skipped, as its own release skipped it.
"""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from fmlock.core import codec
from fmlock.core.codec import Stored
from fmlock.core.values import ALIVE
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import OLD_ARRIVAL, OLD_CURSOR, OLD_NAMES, OLD_REPORT
from fmlock.state import backup, pid_files
from fmlock.state.pid_files import PidFile
from fmlock.state.record import (
    Cursor,
    Delegate,
    Handoff,
    History,
    OwedRun,
    Record,
    Report,
    SessionMove,
    TenureFacts,
    Ticket,
    Wake,
    WakeStreak,
    by_author,
    unreadable,
)
from fmlock.system.files import DRAFT_SUFFIX, IfReachable

_BYTES = 16 << 20
_STARTED = ".started"


@frozen(slots=False)
class _Handovers:
    """The content of the old `.handovers` file, which becomes `History`."""

    tree: str
    authors: dict[str, tuple[str, str]]
    left: dict[str, tuple[str, str]]


@frozen(slots=False)
class _Entry(Stored):
    """One run in the old ledger, which becomes an `OwedRun` and a `backup.Result`."""

    name: str
    meta: str
    nonce: str = ""
    path: str = ""
    runner: PidFile | None = None
    result: str = ""
    output: str = ""


class _OldFiles:
    """Reads the old files. Each public method adds one family of them to the record: see `_FAMILIES`.

    Paths are relative to the state directory.
    """

    def __init__(self, home: Home, record: Record) -> None:
        self._home, self._files, self._record = home, home.files, record

    def _text(self, name: str) -> bytes:
        with IfReachable():
            return self._files.read(os.path.join(self._home.state.root, name), _BYTES) or b""
        return b""

    def _object(self, name: str) -> dict[str, Any]:
        return codec.parse_object(self._text(name))

    def _names(self, folder: str) -> list[str]:
        with IfReachable():
            return sorted(self._files.names(os.path.join(self._home.state.root, folder)))
        return []

    def _each(self, folder: str, add: Callable[[str, str], None]) -> None:
        """Call `add` with each file's name and path."""
        for name in self._names(folder):
            if not name.endswith(DRAFT_SUFFIX):
                with suppress(ValueError):
                    add(name, os.path.join(folder, name))

    def _modified(self, name: str) -> float:
        found = self._files.info(os.path.join(self._home.state.root, name))
        return found.modified if found else 0.0

    def _facts(self, nonce: object) -> TenureFacts:
        return self._record.tenures.get(str(nonce)) or TenureFacts()

    def _change_tenure(self, nonce: object, **facts: Any) -> None:
        """Set these fields of a tenure's facts. Raises ValueError if one has the wrong type."""
        old = codec.plain(self._facts(nonce))
        self._record.tenures[str(nonce)] = codec.structure(old | facts, TenureFacts)

    def said(self) -> None:
        """Add `.said`, which held the notices already given and a few other facts, by key."""
        record = self._record
        for key, value in self._object(".said").items():
            match key.rsplit(" ", 1), value:
                case ["prompt sees wakes", process], True:
                    record.sees_wakes = list(dict.fromkeys([*record.sees_wakes, process]))
                case ["outside watcher", nonce], bool():
                    self._change_tenure(nonce, outside_failed=value)
                case ["outside", "streak"], str() if value:
                    record.streak = codec.loads(value, WakeStreak)
                case ["troubled", "tasks"], str():
                    record.troubled = value.split()
                case ["ceiling"], float():
                    record.ceiling_told_at = value
                case _, True:
                    record.told = list(dict.fromkeys([*record.told, key]))

    def guard(self) -> None:
        found = self._object(".guard")
        self._change_tenure(found.get("nonce"), blocks=found.get("count"))

    def wake_times(self) -> None:
        times = filter(math.isfinite, map(float, self._text(".wake-times").split()))
        self._record.sent_at = sorted({*self._record.sent_at, *times})

    def hold(self) -> None:
        """Add `.lock.hold`, which held the phase of a visit."""
        found = self._object(".lock.hold")
        commands, tasks_in = str(found.get("commands", "")).split(), found.get("tasks_in", "")
        self._change_tenure(found.get("nonce"), phase=found.get("phase"), commands=commands, tasks_in=tasks_in)

    def delegates(self) -> None:
        def add(_: str, path: str) -> None:
            delegate = codec.structure(found := self._object(path), Delegate)
            delegates = dict.fromkeys([*self._facts(nonce := found.get("nonce")).delegates, delegate])
            self._change_tenure(nonce, delegates=codec.plain(list(delegates)))

        self._each(".delegates", add)

    def startup_output(self) -> None:
        steps = self._object(".session-start-output").get("steps")
        self._record.startup_output = codec.structure({"startup_output": steps}, Record).startup_output

    def turns(self) -> None:
        """Add the start times and arrivals in `.turns/`. The folder stays, for the empty marks."""

        def add(name: str, path: str) -> None:
            nonce, suffix = os.path.splitext(name)
            if suffix == _STARTED:
                self._change_tenure(nonce, started=self._modified(path))
            elif suffix == OLD_ARRIVAL:
                self._change_tenure(nonce, arrival=self._object(path))

        self._each(".turns", add)

    def line(self) -> None:
        """Add the tickets in `.line/` to the queue."""
        tickets: list[tuple[int, Ticket]] = []
        liveness = self._home.system.processes.liveness

        def add(name: str, path: str) -> None:
            if name.endswith(".ticket") and type(number := (found := self._object(path)).get("number")) is int:
                ticket = codec.structure(found, Ticket)
                # Its old watcher will find the queue gone, and tell the session that it has lost its place.
                watcher = self._home.state.root + os.sep + path.removesuffix(".ticket") + ".watcher"
                waits = (job := pid_files.read(self._home, watcher)) and liveness(job.process) == ALIVE
                tickets.append((number, evolve(ticket, waiting=False) if waits else ticket))

        self._each(".line", add)
        queue = [*self._record.queue, *(ticket for _, ticket in sorted(tickets, key=lambda each: each[0]))]
        self._record.queue = list({each.name: each for each in queue}.values())

    def handovers(self) -> None:
        old = codec.structure(self._object(".handovers"), _Handovers)
        left = tuple((key, tree, started) for key, (tree, started) in old.left.items())
        self._record.history = History(old.tree, by_author(old.authors), left)

    def moves(self) -> None:
        def add(_: str, path: str) -> None:
            move = codec.structure(self._object(path), SessionMove)
            self._record.moves = [*(each for each in self._record.moves if each.process != move.process), move]

        self._each(".moves", add)

    def cursors(self) -> None:
        def add(name: str, path: str) -> None:
            (task, suffix), cursors = os.path.splitext(name), self._record.cursors
            if suffix in (".json", OLD_CURSOR):
                cursor = evolve(codec.structure(self._object(path), Cursor), vanished=suffix == OLD_CURSOR)
                if task not in cursors or (not cursor.vanished and cursor.offset > cursors[task].offset):
                    cursors[task] = cursor

        self._each(".cursors", add)
        self._each(".finished", add)

    def _wake(self, id: str, path: str) -> Wake:
        try:
            return evolve(codec.structure(self._object(path), Wake), id=id)
        except ValueError:
            return unreadable(id)

    def wakes(self) -> None:
        names = self._names(".wakes")

        def add(name: str, path: str) -> None:
            match name.split("."):
                case [id, "queued"]:
                    self._record.enqueue(self._wake(id, path))
                case [id, "sent" | "resent" as state, nonce, stamp]:
                    self._record.enqueue(evolve(self._wake(id, path), state=state, nonce=nonce, stamp=int(stamp)))
                case [id, "briefed" | "shown" as state, nonce, stamp]:
                    wake, is_told = self._wake(id, path), f"{stamp}.receipt" in names
                    self._record.enqueue(evolve(wake, state=state, nonce=nonce) if is_told else wake)

        self._each(".wakes", add)

    def handoffs(self) -> None:
        def add(name: str, path: str) -> None:
            id, nonce, session = name.split(".")
            others = [each for each in self._record.handoffs if each.note.id != id]
            self._record.handoffs = [*others, Handoff(self._wake(id, path), nonce, session)]

        self._each(".handoffs", add)

    def network(self) -> None:
        """Add the reports in `.network/`. The folder stays, for the workers' pid files."""

        def add(name: str, path: str) -> None:
            if name.endswith(OLD_REPORT):
                self._record.network[name.removesuffix(OLD_REPORT)] = codec.structure(self._object(path), Report)

        self._each(".network", add)

    def ledger(self) -> None:
        """Add the undelivered runs of the old ledger. It was in the user's own folder, where the results still are."""
        told = self._text(".told.1") + self._text(".told")
        for run, entry in _ledger(self._home):
            # A folder that reuses a deleted one's identity has neither its tenure nor its path.
            is_current = entry.nonce in self._record.tenures
            if run.encode() not in told and (is_current or entry.path == self._files.real_path(self._home.path)):
                runner, starter = (entry.runner.process, entry.runner.tag) if entry.runner else (None, "")
                self._record.runs.setdefault(run, OwedRun(entry.name, entry.meta, runner, starter, not is_current))


def _ledger(home: Home) -> Iterator[tuple[str, _Entry]]:
    """Each entry of the old ledger, with its run's id."""
    for run, path in backup.results(home).items():
        with IfReachable():
            if entry := home.files.read_record(path, _Entry, _BYTES):
                yield run, entry


_FAMILIES: dict[str, Callable[[_OldFiles], None]] = {
    ".said": _OldFiles.said,
    ".guard": _OldFiles.guard,
    ".wake-times": _OldFiles.wake_times,
    ".lock.hold": _OldFiles.hold,
    ".delegates": _OldFiles.delegates,
    ".session-start-output": _OldFiles.startup_output,
    ".turns": _OldFiles.turns,
    ".line": _OldFiles.line,
    ".handovers": _OldFiles.handovers,
    ".moves": _OldFiles.moves,
    ".cursors": _OldFiles.cursors,
    ".wakes": _OldFiles.wakes,
    ".handoffs": _OldFiles.handoffs,
    ".network": _OldFiles.network,
}


def add_old_files(home: Home, record: Record) -> None:
    """Add the content of an earlier release's files to `record`. No file is changed."""
    present, old = home.files.names(home.state.root), _OldFiles(home, record)
    old.ledger()
    for name, add in _FAMILIES.items():
        if name in present:
            with suppress(ValueError):
                add(old)


def remove_old_files(home: LockedHome) -> None:
    """Delete the old files, once the record holds their content.

    The wakes go last, so that a reader knows when some old files are left.
    """
    files, state = home.files, home.state
    # An old watcher would take the missing cursors for news, and an old ledger entry for a result to put back.
    if (watcher := pid_files.read(home, state.watcher)) and watcher.is_outdated:
        files.remove(state.watcher)
        home.ring_doorbell()
    for run, entry in _ledger(home):
        if entry.result:
            backup.put_result(home, run, backup.Result(entry.result, entry.output))
    present = [os.path.join(state.root, name) for name in files.names(state.root)]
    of_turns = (_STARTED, OLD_ARRIVAL, OLD_ARRIVAL + ".told")
    ends = {state.turns: of_turns, state.finished: (OLD_CURSOR,), state.network: (OLD_REPORT,)}
    for folder in filter(present.__contains__, ends):
        for name in files.names(folder):
            if name.endswith(ends[folder]):
                files.remove(os.path.join(folder, name))
    for path in filter(present.__contains__, (os.path.join(state.root, name) for name in OLD_NAMES)):
        files.remove_tree(path)
