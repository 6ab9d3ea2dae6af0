"""The fake machine, its processes, and the `System` that each sees. Names with a leading underscore are not public."""

import random
import signal
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from typing import Literal

from fmlock.agents import current_caller, every
from fmlock.core.values import ALIVE, DEAD, SUSPENDED, Liveness, PidScope, Process
from fmlock.home import FOLDER
from fmlock.home.locate import locate
from fmlock.sessions import hosts
from fmlock.system.machine import System
from fmlock.system.processes import ProcessTable
from fmlock.system.spawn import Spawner
from fmlock.testing._disk import Disk, Node
from fmlock.testing._files import FakeFiles, FakeHeldLock, FakeLocks

_FIRST_PID = 100
_REBOOT_SECONDS = 60.0


class Killed(BaseException):
    """A dead process used its system. Every later use raises too, so no cleanup of its own takes effect."""

    def __reduce__(self) -> tuple[object, ...]:
        return Killed, tuple(map(str, self.args))  # the process is part of a whole machine, which cannot be pickled


class FakeTable(ProcessTable):
    """A fake process's view of the process table: its own PID namespace, and no other."""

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
    """Starts and signals fake processes on behalf of one of them."""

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
        """Add a fake background process, which runs no code and holds what it inherits until it is killed."""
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
    """The fake machine, seen from one of its processes."""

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


class _Namespace:
    """A PID namespace and its processes."""

    def __init__(self, place: PidScope) -> None:
        self.place = place
        self.members: dict[int, FakeProcess] = {}  # zombies too
        self.last_pid = _FIRST_PID - 1

    def free_pid(self, wanted: int | None) -> int:
        """The next unused pid, or `wanted`. Raises ValueError if that is not free."""
        if wanted is None:
            self.last_pid += 1
            while self.last_pid in self.members:
                self.last_pid += 1
            return self.last_pid
        if wanted < 1 or wanted in self.members:
            raise ValueError(f"pid {wanted} is not free")
        return wanted


class FakeProcess:
    """A process on a `FakeMachine`, made by that or by `spawn`. It runs no code: a test acts as it through `system`."""

    def __init__(
        self,
        machine: "FakeMachine",
        namespace: _Namespace,
        parent: "FakeProcess | None",
        argv: tuple[str, ...],
        environ: dict[str, str],
        pid: int | None,
    ) -> None:
        self.pid = namespace.free_pid(pid)
        self.argv = argv
        self.environ = environ
        self.alive = True
        self._machine, self._namespace, self._parent = machine, namespace, parent
        self._suspended = False
        self._folder: Node | None = None
        self._start = machine._started = machine._started + 1
        self._locks = FakeLocks(machine._disk, machine._held, self._step, self.pid)
        self.system: System = FakeSystem(self)
        namespace.members[self.pid] = self

    def __repr__(self) -> str:
        return f"<FakeProcess {self.pid} {self.argv[0]}{'' if self.alive else ' (dead)'}>"

    def spawn(self, *argv: str, pid: int | None = None, environ: Mapping[str, str] | None = None) -> "FakeProcess":
        """Start a child, by default a shell. `pid` reuses a free pid, and `environ` adds to what it inherits."""
        if not self.alive:
            raise Killed(self)
        inherited = {**self.environ, **(environ or {})}
        return FakeProcess(self._machine, self._namespace, self, argv or ("sh",), inherited, pid)

    def shell(self) -> System:
        """The system as a new child sees it. A session's commands and hooks run in such a child."""
        return self.spawn().system

    def kill(self, *, zombie: bool = False) -> None:
        """End the process as SIGKILL does. A `zombie` keeps its pid.

        Its children go on, unless it is a container's first process.
        """
        members = self._namespace.members
        self.alive = False
        self._locks.close_all()
        if not zombie and members.get(self.pid) is self:
            del members[self.pid]
            if self.pid == 1:
                for process in list(members.values()):
                    process.kill()

    def suspend(self) -> None:
        """Make other processes see this one as stopped. It is for the test not to act as it meanwhile."""
        self._suspended = True

    def resume(self) -> None:
        self._suspended = False

    def _parent_pid(self) -> int:
        if self._parent and self._parent.alive:
            return self._parent.pid
        return 0 if self.pid == 1 else 1

    def _entry(self) -> Process:
        program = self.argv[0]
        return Process(self.pid, self._parent_pid(), self._start, program.rpartition("/")[2], program, self.argv)

    def _step(self, operation: str, subject: str) -> None:
        """Announce an operation to the machine's `on_step`. Raises Killed if the process is dead, before or after."""
        if self.alive and self._machine.on_step:
            self._machine.on_step(self, operation, subject)
        if not self.alive:
            raise Killed(self)


class FakeMachine:
    """Processes, files, kernel locks and clocks, with one home at `home`. The same seed gives the same run.

    `on_step(process, operation, subject)` is called just before each system operation. It may kill the process,
    act as another one, or raise an OSError to make a file operation fail.
    """

    home = "/project"

    def __init__(self, seed: int = 0) -> None:
        self.on_step: Callable[[FakeProcess, str, str], None] | None = None
        self._seed = seed
        self._now, self._uptime = 1_800_000_000.0, 0.0
        self._started = self._boots = 0
        self._held: dict[Node, FakeHeldLock] = {}
        self._namespaces: list[_Namespace] = []
        self._disk = Disk(self._wall_clock)
        self._disk.make_directories(f"{self.home}/{FOLDER}")
        self.reboot()

    def _wall_clock(self) -> float:
        return self._now

    @property
    def processes(self) -> list[FakeProcess]:
        """The living processes of every namespace, including the background processes that fmlock started."""
        return [process for each in self._namespaces for process in each.members.values() if process.alive]

    def spawn(self, *argv: str, pid: int | None = None, environ: Mapping[str, str] | None = None) -> FakeProcess:
        """Start a process with no agent above it."""
        return self._init.spawn(*argv, pid=pid, environ=environ)

    def session(
        self,
        harness: str = "claude",
        session_id: str | None = None,
        *,
        pid: int | None = None,
        parent: FakeProcess | None = None,
    ) -> FakeProcess:
        """Start an agent session's process, with the variables that it gives its commands."""
        adapter = next((each for each in every() if each.name == harness), None)
        if adapter is None:
            raise ValueError(f"unknown harness {harness!r}; choose from {', '.join(each.name for each in every())}")
        process = (parent or self._init).spawn(adapter.program_names[0], pid=pid)
        if adapter.pid_variable:
            process.environ[adapter.pid_variable] = str(process.pid)
        if session_id is None and (adapter.needs_session or adapter.mcp_session_key):
            session_id = f"session-{process._start}"
        if session_id is not None and adapter.session_variable:
            process.environ[adapter.session_variable] = adapter.session_value(process.pid, session_id)
        if session_id and not adapter.shell_session(process.environ, process._entry()):
            # Such an agent tells only its hooks, so it is recorded as session start would.
            hook = process.spawn()
            hosts.record_session(locate(hook.system), current_caller(hook.system, session_id), "startup")
            hook.kill()
        return process

    def container(self) -> FakeProcess:
        """The first process of a new PID namespace that shares the files. Pass it as a `parent`."""
        namespace = _Namespace(PidScope("fake", f"boot-{self._boots}", f"pid:[{len(self._namespaces)}]"))
        self._namespaces.append(namespace)
        return FakeProcess(self, namespace, None, ("init",), {"HOME": "/home/user"}, 1)

    def advance(self, seconds: float, *, wall_only: bool = False) -> None:
        """Let time pass. With `wall_only` the wall clock steps, either way, and the monotonic one does not."""
        if seconds < 0 and not wall_only:
            raise ValueError("only the wall clock can go back")
        self._now += seconds
        self._uptime += 0.0 if wall_only else seconds

    def reboot(self, *, lose: Literal["nothing", "some", "all"] = "nothing") -> None:
        """End every process. A power failure loses `some` (by the seed) or `all` of what was not synced."""
        if lose not in ("nothing", "some", "all"):
            raise ValueError('lose must be "nothing", "some" or "all"')
        for process in self.processes:
            process.kill()
        self._boots += 1
        chance = random.Random(f"{self._seed} {self._boots}") if lose == "some" else None
        self._disk.settle(lambda: chance.random() < 0.5 if chance else lose == "nothing")
        self._now, self._uptime = self._now + _REBOOT_SECONDS, _REBOOT_SECONDS
        self._namespaces = []
        self._init = self.container()
