"""The `System` that one fake process sees."""

import signal
from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from fmlock.core.values import ALIVE, DEAD, SUSPENDED, Liveness, Process
from fmlock.system.machine import System
from fmlock.system.processes import ProcessTable
from fmlock.system.spawn import Spawner
from fmlock.testing._files import FakeFiles, FakeLocks

if TYPE_CHECKING:
    from fmlock.testing._machine import FakeProcess


class FakeTable(ProcessTable):
    """Shows the process's own PID namespace, and no other."""

    def __init__(self, process: "FakeProcess") -> None:
        self._step, self._members = process._step, process._namespace.members
        self.place = process._namespace.place

    def _find(self, pid: int) -> "FakeProcess | None":
        self._step("process", str(pid))
        found = self._members.get(pid)
        return found if found and found.alive else None

    def pids(self) -> list[int]:
        return list(self._members)

    def cwd(self, pid: int) -> str:
        found = self._find(pid)
        return found._machine._disk.path_of(found._folder) if found and found._folder else ""

    def environ(self, pid: int) -> dict[str, str]:
        found = self._find(pid)
        return found.environ if found else {}

    def probe(self, pid: int) -> tuple[Liveness, int]:
        found = self._find(pid)
        return (SUSPENDED if found._suspended else ALIVE, found._start) if found else (DEAD, 0)

    def live_process(self, pid: int) -> Process | None:
        found = self._find(pid)
        return found._entry() if found else None


class FakeSpawner(Spawner):
    def __init__(self, process: "FakeProcess") -> None:
        self._process = process

    def detach(
        self,
        arguments: Sequence[str],
        *,
        keep: Sequence[int] = (),
        orphan: bool = False,
        folder: str = "",
        says_ready: bool = False,
    ) -> int:
        """The child holds what it inherits until it is killed, and runs no code."""
        self._process._step("spawn", arguments[0])
        child = self._process.spawn("fmlock", *arguments)
        if folder:
            child.system.enter(folder)
        if orphan:
            child._parent = None
        for descriptor in keep:
            child._locks.inherit(self._process._locks, descriptor)
        return child.pid

    def await_ready(self) -> None:
        """A child that runs no code is ready at once."""

    def end_marked(self, mark: str) -> None:
        self._process._step("signal", mark)
        for process in list(self._process._namespace.members.values()):
            if mark in process.environ.values():
                process.kill()

    def signal(self, pid: int, number: int) -> None:
        self._process._step("signal", str(pid))
        target = self._process._namespace.members.get(pid)
        if target and target.alive and number:
            {"SIGSTOP": target.suspend, "SIGCONT": target.resume}.get(signal.Signals(number).name, target.kill)()


class FakeSystem(System):
    def __init__(self, process: "FakeProcess") -> None:
        self._process, self._machine = process, process._machine
        self._nonces = 0
        self.environ = process.environ
        self.processes = FakeTable(process)
        self.files = FakeFiles(self._machine._disk, process._step)

    @property
    def locks(self) -> FakeLocks:
        return self._process._locks

    @property
    def spawner(self) -> FakeSpawner:
        return FakeSpawner(self._process)

    def own_pid(self) -> int:
        return self._process.pid

    def parent_pid(self) -> int:
        return self._process._parent_pid()

    def working_directory(self) -> str:
        return self._machine.home

    def enter(self, folder: str) -> None:
        self._process._folder = self._machine._disk.find(folder, True)

    def entered(self) -> str:
        return self.processes.cwd(self.own_pid())

    def now(self) -> float:
        return self._machine._now

    def monotonic(self) -> float:
        return self._machine._uptime

    def sleep(self, seconds: float) -> None:
        until = self._machine._uptime + seconds
        self._process._step("sleep", str(seconds))
        self._machine.advance(max(0.0, until - self._machine._uptime))

    def nonce(self) -> str:
        # Per process, so that the order in which processes run does not change what they draw.
        self._nonces += 1
        source = f"{self._machine._seed} {self._process._start} {self._nonces}"
        return blake2b(source.encode(), digest_size=8).hexdigest()
