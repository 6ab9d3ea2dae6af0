"""Where a crash case runs: the fake machine, or the real file system with a forked child that is really killed.

A stage offers sessions, a home, and `attempt`, which runs one command with a fault at its n-th file operation.
"""

import errno
import fcntl
import os
import pickle
import shutil
import signal
import subprocess
import tempfile
import time
import traceback
from dataclasses import dataclass

import portalocker

from fmlock.agents import caller_at
from fmlock.errors import FmlockError
from fmlock.firstmate.layout import ALONE, NAMED
from fmlock.home import Home
from fmlock.home.locate import own_state
from fmlock.home.state_dir import StateDir
from fmlock.system.machine import System
from fmlock.testing import FakeMachine, Killed
from tests.proof.oracle import Violation

KILL, EIO, ENOSPC, PARTIAL, FULL = "SIGKILL", "EIO", "ENOSPC", "partial write", "disk stays full"
POWER_ALL, POWER_SOME = "power failure, all lost", "power failure, some lost"
DONE, FAILED, KILLED = "done", "failed", "killed"


@dataclass
class Attempt:
    outcome: str
    value: object = None
    at: str = ""  # the operation that was hit; empty if the command ended before its n-th


class Trigger:
    """Counts the operations to which a fault can apply, and fires at the n-th."""

    def __init__(self, fault, index):
        self.fault, self.left, self.at = fault, index, ""

    def fires(self, description, *, takes_space, writes):
        if (self.fault in (ENOSPC, FULL) and not takes_space) or (self.fault == PARTIAL and not writes):
            return False
        self.left -= 1
        if self.left == -1:
            self.at = description
        return self.left == -1 or (self.left < 0 and self.fault == FULL)

    def error(self):
        number = errno.EIO if self.fault == EIO else errno.ENOSPC
        return OSError(number, os.strerror(number))


def _never_sleep(seconds):
    raise Violation("a command had to wait, though no other was running")


class Stage:
    def __init__(self, path, firstmate):
        self.path, self.state, self.firstmate = path, own_state(path), firstmate

    def home(self, system=None):
        """As a new command sees it. Only the command under a fault, which brings its `system`, may wait."""
        if system is None:
            system = self.system()
            system.sleep = _never_sleep
        return Home(self.path, StateDir(self.state.root, layout=NAMED if self.firstmate else ALONE), system)

    def session(self, name):
        """A new Claude session, as its hooks identify it."""
        return caller_at(self.system(), self._start(), name)

    def is_alive(self, caller):
        return self.system().processes.liveness(caller.anchor) != "dead"

    def _run(self, command, system, trigger):
        try:
            return Attempt(DONE, command(self.home(system)), trigger.at)
        except FmlockError as error:
            return Attempt(FAILED, str(error), trigger.at)


class FakeStage(Stage):
    name = "fake"
    faults = (KILL, EIO, ENOSPC, PARTIAL, FULL, POWER_ALL, POWER_SOME)

    def __init__(self, firstmate, seed=0):
        self.machine = FakeMachine(seed)
        super().__init__(self.machine.home, firstmate)

    def system(self):
        return self.machine.spawn().system

    def _start(self):
        self.machine.advance(1)
        return self.machine.session().pid

    def end(self, caller):
        for process in self.machine.processes:
            if process.pid == caller.anchor.pid and self.is_alive(caller):
                process.kill()

    def attempt(self, command, fault, index):
        trigger, process = Trigger(fault, index), self.machine.spawn()

        def on_step(_, operation, path):
            takes_space = operation in ("open", "write", "sync", "rename", "link", "make_directory", "sync_directory")
            description = f"{operation} {path.removeprefix(self.state.root)}"
            if path[:1] == "/" and trigger.fires(description, takes_space=takes_space, writes=operation == "write"):
                if fault == KILL:
                    process.kill()
                elif fault in (POWER_ALL, POWER_SOME):
                    self._cut_power(fault)
                else:
                    error = trigger.error()
                    error.characters_written = 3 if fault == PARTIAL else 0
                    raise error

        self.machine.on_step = on_step
        try:
            attempt = self._run(command, process.system, trigger)
        except Killed:
            attempt = Attempt(KILLED, at=trigger.at)
        self.machine.on_step = None
        process.kill()
        if fault in (POWER_ALL, POWER_SOME) and trigger.left == 0:
            self._cut_power(fault)
            attempt.at = "just after the last"
        return attempt

    def _cut_power(self, fault):
        self.machine.reboot(lose="all" if fault == POWER_ALL else "some")
        self.machine.on_step = None
        for _ in range(50):  # a claim's pid, reused by a live process, is a known limit
            self.machine.spawn().kill()

    def close(self):
        pass


class RealStage(Stage):
    name = "real"
    faults = (KILL, EIO, ENOSPC, PARTIAL, FULL)

    def __init__(self, firstmate, seed=0):
        super().__init__(os.path.realpath(tempfile.mkdtemp(prefix="fmlock-crash-")), firstmate)
        os.mkdir(os.path.join(self.path, ".fmlock"))
        self._sessions = {}

    def system(self):
        return System({"XDG_STATE_HOME": os.path.join(self.path, "user")})

    def _start(self):
        child = subprocess.Popen(["claude", "600"], executable=shutil.which("sleep"), env={})
        self._sessions[child.pid] = child
        processes = self.system().processes
        while processes.live_process(child.pid).argv[:1] != ("claude",):
            time.sleep(0.001)
        return child.pid

    def end(self, caller):
        self._sessions[caller.anchor.pid].kill()
        self._sessions[caller.anchor.pid].wait()

    def attempt(self, command, fault, index):
        reading, writing = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                self._child(command, Trigger(fault, index), writing)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            report = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if not report:
            raise Violation("the command ended with an unplanned exception")
        attempt = pickle.loads(report)
        assert status == (-signal.SIGKILL if attempt.outcome == KILLED else 0)
        return attempt

    def _child(self, command, trigger, pipe):
        """Faults enter at the system calls, below all of fmlock's and portalocker's code."""
        paths, write = {}, os.write

        def intercept(module, name, takes_space=False):
            real = getattr(module, name)

            def call(*arguments, **options):
                path = arguments[1] if name in ("replace", "symlink") else paths.get(arguments[0], arguments[0])
                if not str(path).startswith(self.path):
                    return real(*arguments, **options)
                grows = takes_space or (name == "open" and bool(arguments[1] & os.O_CREAT))
                if trigger.fires(
                    f"{name} {path.removeprefix(self.state.root)}", takes_space=grows, writes=real is write
                ):
                    if trigger.fault == KILL:
                        write(pipe, pickle.dumps(Attempt(KILLED, at=trigger.at)))
                        os.kill(os.getpid(), signal.SIGKILL)
                    if trigger.fault == PARTIAL:
                        write(arguments[0], arguments[1][: len(arguments[1]) // 2])
                    raise trigger.error()
                result = real(*arguments, **options)
                if name == "open":
                    paths[result] = path
                return result

            setattr(module, name, call)

        def forget_and_close(descriptor, close=os.close):
            paths.pop(descriptor, None)
            close(descriptor)

        for name in ("write", "fsync", "replace", "mkdir", "symlink"):
            intercept(os, name, takes_space=True)
        for name in ("open", "read", "stat", "lstat", "fstat", "listdir", "readlink", "unlink", "rmdir"):
            intercept(os, name)
        intercept(fcntl, "flock")
        portalocker.portalocker.LOCKER = fcntl.flock
        os.close = forget_and_close
        write(pipe, pickle.dumps(self._run(command, self.system(), trigger)))

    def close(self):
        for child in self._sessions.values():
            child.kill()
            child.wait()
        shutil.rmtree(self.path)
