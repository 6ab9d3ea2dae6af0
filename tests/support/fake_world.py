"""A World whose sessions are processes of the fake machine, and whose fmlock commands run in the test's own process.

Files, kernel locks, git and the user's commands are real. A sleep takes no time, and a keeper holds its lock but runs
no code. Whatever needs more fails the test, and says to mark it `real`.
"""

import contextlib
import functools
import io
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import pytest

from fmlock import launch
from fmlock.git import repository
from fmlock.home import Home
from fmlock.home.index import KEEPER_VERB
from fmlock.install import installation
from fmlock.system import commands
from fmlock.system.kernel_locks import HeldLock, KernelLocks
from fmlock.system.linux_waiting import LinuxWaiter
from fmlock.system.machine import System
from fmlock.system.own_command import MARK, own_command, own_process
from fmlock.system.processes import ProcTable
from fmlock.system.spawn import Spawner
from fmlock.testing import FakeMachine
from tests.fastpath import agreement
from tests.support.world import FIRST_FAKE_PID, FMLOCK, PATIENCE, Puppet, Result, World

# A script, or a command line that reaches fmlock by another way than PATH.
MAY_START_FMLOCK = re.compile(rf"^\S*/|bin/fmlock\b|fmlock/launcher|\bfm-\S+\.sh|{re.escape(sys.executable)}")
LONGEST_WAIT = 600
SOCKET_VARIABLE = "FAKE_WORLD_SOCKET"  # see relay_fmlock.sh


class OwnedLock(HeldLock):
    """A lock that stays among its process's `descriptors` until it is closed."""

    def __init__(self, descriptor, path, descriptors):
        super().__init__(descriptor, path)
        self._descriptors = descriptors
        descriptors.add(descriptor)

    def hand_over(self):
        self._descriptors.remove(self.descriptor)
        super().hand_over()


class OwnedLocks(KernelLocks):
    def __init__(self, descriptors):
        self._descriptors = descriptors

    def try_lock(self, path):
        held = super().try_lock(path)
        return held and OwnedLock(held.descriptor, path, self._descriptors)


class FakeSpawner(Spawner):
    def __init__(self, world, process):
        self._world, self._process = world, process

    def detach(self, arguments, *, keep=(), **_):
        if arguments[0] != KEEPER_VERB:
            self._world.refuse(f"the worker {arguments[0]}")
        keeper = self._world.spawn(self._process, own_command(*arguments), self._process.environ)
        self._world.descriptors[keeper].update(map(os.dup, keep))
        return keeper.pid

    def await_ready(self):
        pass

    def signal(self, pid, number):
        self._world.signal(pid, number)


class WorldSystem(System):
    """What one process of a FakeWorld sees."""

    def __init__(self, world, process):
        super().__init__(process.environ, process.system.processes)
        self._world, self._process, self._slept = world, process, 0.0
        self.own_pid, self.parent_pid = process.system.own_pid, process.system.parent_pid

    @property
    def locks(self):
        return OwnedLocks(self._world.descriptors[self._process])

    @property
    def spawner(self):
        return FakeSpawner(self._world, self._process)

    def now(self):
        # Only this process's sleeps, or every file that a later one writes would be old at once.
        return time.time() + self._slept

    def monotonic(self):
        return time.monotonic() + self._world.slept

    def sleep(self, seconds):
        if self._slept > LONGEST_WAIT:
            self._world.refuse("a wait that only another process can end")
        self._slept += seconds
        self._world.slept += seconds


@contextlib.contextmanager
def standard_input(data):
    saved = os.dup(0)
    try:
        with tempfile.TemporaryFile() as file:
            os.pwrite(file.fileno(), data, 0)
            os.dup2(file.fileno(), 0)
        with open(0, closefd=False) as stream:
            yield stream
    finally:
        os.dup2(saved, 0)
        os.close(saved)


def replace_environment(variables):
    os.environ.clear()
    os.environ.update(variables)


def as_result(status, *outputs):
    return Result(status, *(io.TextIOWrapper(io.BytesIO(each), errors="replace").read() for each in outputs))


class FakePuppet(Puppet):
    def __init__(self, world, process, env):
        self.world, self._process, self.env, self.session = world, process, dict(env), ""
        self.folder, self.pid = world.home, process.pid

    def start(self, *argv, **_):
        self.world.refuse("a command that runs beside the test")

    def run(self, *argv, **options):
        request, stdin = self._request(*argv, **options)
        argv = request["argv"]
        for prefix in [FMLOCK], own_command():
            if argv[: len(prefix)] == prefix:
                return as_result(*self._run_fmlock(argv[len(prefix) :], stdin, **request))
        line, is_relayed = " ".join(argv), request["env"].get("PATH", "").startswith(str(self.world.relay.parent))
        if argv[0] != "git" and (MAY_START_FMLOCK.search(line) or ("fmlock " in line and not is_relayed)):
            self.world.refuse("fmlock below another program")
        return as_result(*self._run_program(stdin, **request))

    def _run_program(self, stdin, argv, env, cwd):
        """Its status and its two outputs. Meanwhile this runs each fmlock command that it starts."""
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE)
        # Files, since something that it leaves running would keep a pipe open.
        with ours, theirs, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            env = {**env, SOCKET_VARIABLE: str(theirs.fileno())}
            files = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "pass_fds": [theirs.fileno()]}
            program = subprocess.Popen(argv, env=env, cwd=cwd, start_new_session=True, **files)
            waiter = threading.Thread(target=lambda: (program.communicate(stdin), theirs.shutdown(socket.SHUT_WR)))
            waiter.start()
            try:
                while pid := ours.recv(100):
                    ours.sendall(b"%d\n" % self._run_relayed(psutil.Process(int(pid))))
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(program.pid, signal.SIGKILL)
                waiter.join()
            self.world.raise_refusal()
            out.seek(0)
            err.seek(0)
            return program.returncode, out.read(), err.read()

    def _run_relayed(self, relay):
        argv, env, files = relay.cmdline()[1:], relay.environ(), f"{self.world.relay}.{relay.pid}"
        del env[SOCKET_VARIABLE]
        status, out, err = self._run_fmlock(argv[1:], Path(files + ".in").read_bytes(), argv, env, relay.cwd())
        Path(files + ".out").write_bytes(out)
        Path(files + ".err").write_bytes(err)
        return status

    def _run_fmlock(self, arguments, stdin, argv, env, cwd):
        world = self.world
        threads, is_main = set(threading.enumerate()), threading.current_thread() is threading.main_thread()
        if not is_main or ({"exec", "mcp"} & set(arguments) and "--help" not in arguments):
            world.refuse("a process of its own for this command")
        process = world.spawn(self._process, argv, env)
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True) for _ in "oe")
        with contextlib.ExitStack() as stack:
            stack.callback(world.end, process)
            stack.callback(replace_environment, dict(os.environ))
            replace_environment(env)
            stack.enter_context(contextlib.chdir(cwd))
            stack.enter_context(world.interruptible())
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            for name, stream in ("stdin", stack.enter_context(standard_input(stdin))), ("stdout", out), ("stderr", err):
                patch.setattr(sys, name, stream)
            patch.setattr(LinuxWaiter, "wait", lambda *_: world.refuse("a wait for another process"))
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(commands, "own_process", world.supervised)
            patch.setattr(installation, "compile_bytecode", list)  # it would start a Python to find nothing to do
            # What git has said of one repository's objects, a new process would ask again.
            repository._compared.clear()
            repository._contained.clear()
            system = WorldSystem(world, process)
            patch.setattr(launch, "prepare", lambda **_: None)
            patch.setattr(launch, "fast_answer", functools.partial(world.fast_answer, system))
            status = launch.dispatch(arguments, system)
        for thread in set(threading.enumerate()) - threads:
            thread.join(PATIENCE)
            if thread.is_alive():
                world.refuse("a user's command that outlives fmlock")
        world.raise_refusal()
        return status, out.buffer.getvalue(), err.buffer.getvalue()

    def child(self, name, *arguments, through=()):
        if through:
            self.world.refuse(f"a session in {through[0]}")
        process = self.world.spawn(self._process, [name, *map(str, arguments)], self._request()[0]["env"])
        return FakePuppet(self.world, process, self.env).at(self.folder)

    def signal(self, number):
        self.world.signal(self.pid, number)

    def suspend(self):
        self.signal(signal.SIGSTOP)

    def kill(self):
        self.signal(signal.SIGKILL)


class FakeWorld(World):
    def _first_process(self, env, warm):
        self._machine, self._pids, self._refusal = FakeMachine(), itertools.count(FIRST_FAKE_PID), ""
        self.descriptors, self.slept, self._marks = {}, 0.0, set()
        self.was_fast, self._disagreement = False, None
        self.relay = self._scratch / "fmlock"
        self.relay.symlink_to(Path(__file__).with_name("relay_fmlock.sh"))
        env = {**env, "PATH": f"{self._scratch}:{env['PATH']}"}
        return FakePuppet(self, self.spawn(self._machine, ["terminal"], env), env)

    def spawn(self, parent, argv, env):
        process = parent.spawn(*argv, pid=next(self._pids))
        variables = dict(env)
        process.environ.clear()
        process.environ.update(variables)
        self.descriptors[process] = set()
        return process

    def end(self, process):
        process.kill()
        for descriptor in self.descriptors.pop(process):
            os.close(descriptor)

    def signal(self, pid, number):
        for process in [each for each in self.descriptors if each.pid == pid and number]:
            if number == signal.SIGSTOP:
                process.suspend()
            elif number == signal.SIGCONT:
                process.resume()
            else:
                self.end(process)

    def fast_answer(self, system, verb, arguments, stdin):
        """`launch.fast_answer` for a fake process, after a look at whether the ordinary code agrees."""
        answer = None
        try:
            if verb != "hook":
                answer = agreement.checked_output(system, verb, stdin.read)
            elif agreement.check(system, arguments, stdin.read()):
                answer = "" if agreement.says_yes(system, arguments, stdin.read()) else None
        except agreement.Disagreement as error:
            self._disagreement = error  # a hook catches everything
        except ValueError:
            pass  # no payload has come
        self.was_fast = answer is not None
        return answer

    def supervised(self, arguments, environ):
        """`own_process` for the supervisor of a user's command, whose leftovers are to end with this world."""
        self._marks.add(environ[MARK])
        return own_process(arguments, environ)

    @contextlib.contextmanager
    def interruptible(self):
        """Ends a command that hangs, and passes on a Ctrl-C that a hook would take for its own failure."""
        interrupts = []

        def interrupt(number, frame):
            interrupts.append(number)
            signal.default_int_handler(number, frame)

        handlers = {signal.SIGINT: interrupt, signal.SIGALRM: lambda *_: self.refuse("a command that does not end")}
        earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        signal.setitimer(signal.ITIMER_REAL, PATIENCE, 1)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            for number, handler in earlier.items():
                signal.signal(number, handler)
        if interrupts:
            raise KeyboardInterrupt

    def refuse(self, what):
        """Fails the test: now, and again after the command, since a hook catches everything."""
        self._refusal = self._refusal or what
        self.raise_refusal()

    def raise_refusal(self):
        if self._disagreement:
            raise self._disagreement
        if not self._refusal and os.path.exists(f"{self.relay}.unserved"):
            self._refusal = "fmlock below fmlock"
        if self._refusal:
            pytest.fail(f"needs real processes for {self._refusal}: mark the test `real`", pytrace=False)

    @property
    def terminal(self):
        return self._init

    def open_home(self):
        return Home(str(self.home), self.state, WorldSystem(self, self._init._process))

    def program(self, name):
        self.refuse("a puppet's program")

    def processes(self, word):
        self.refuse("a look at running processes")

    def end_keeper(self):
        for keeper in [each for each in self.descriptors if KEEPER_VERB in each.argv]:
            self.end(keeper)

    def close(self):
        for process in list(self.descriptors):
            self.end(process)
        table = ProcTable()
        while self._marks and (left := [pid for pid in table.pids() if table.environ(pid).get(MARK) in self._marks]):
            for pid in left:
                Spawner().signal(pid, signal.SIGKILL)
        shutil.rmtree(self._scratch, ignore_errors=True)
