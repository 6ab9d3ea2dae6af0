import itertools
import json
import marshal
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import psutil
import pytest

from fmlock.agents import recognise
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.home.trust import approve
from fmlock.system import timeouts
from fmlock.system.machine import System
from fmlock.system.own_command import own_command

FMLOCK = str(Path(sys.executable).with_name("fmlock"))
QUOTED_FMLOCK = shlex.quote(FMLOCK)  # for a shell
CHECKOUT = Path(__file__).resolve().parents[2]
PUPPET = Path(__file__).with_name("puppet.py").read_text()
# Far above any real wait: it only keeps a broken test from hanging.
PATIENCE = 60
PATIENCE_FOR_A_SUITE = 600
# Above any pid that Linux gives out, so that a signal which strays from the fake machine reaches nobody.
FIRST_FAKE_PID = 5_000_000


def eventually(condition, what="", patience=PATIENCE):
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < patience, f"never happened: {what or condition}"
        # Ever more slowly: looking takes the processor from what is being waited for.
        time.sleep(min(0.003 + waited / 5, 0.1))
    return value


def is_gone(pid):
    assert pid < FIRST_FAKE_PID, "a fake process is never there: mark the test `real`"
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


class Result:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err
        assert "Traceback" not in out + err, self

    def __repr__(self):
        return f"<exit {self.status}, stdout {self.out!r}, stderr {self.err!r}>"

    @property
    def json(self):
        return json.loads(self.out)

    def _specific(self, key):
        return self.json.get("hookSpecificOutput", {}).get(key, "") if self.out else ""

    @property
    def context(self):
        """What a hook told the model."""
        return self._specific("additionalContext")

    @property
    def notice(self):
        """What a hook told the user."""
        return self.json.get("systemMessage", "") if self.out else ""

    @property
    def decision(self):
        return self._specific("permissionDecision")

    @property
    def reason(self):
        return self._specific("permissionDecisionReason")

    @property
    def silent(self):
        return (self.status, self.out, self.err) == (0, "", "")


class Running:
    def __init__(self, pid, files):
        self.pid, self._files = pid, files

    def _text(self, suffix):
        return Path(self._files + suffix).read_text(errors="replace")

    @property
    def done(self):
        return os.path.exists(self._files + ".status")

    @property
    def output(self):
        """All that it has printed so far."""
        return self._text(".out") + self._text(".err")

    def result(self, patience=PATIENCE):
        eventually(lambda: self.done, f"the end of pid {self.pid}", patience)
        return Result(int(self._text(".status")), self._text(".out"), self._text(".err"))


class Puppet:
    """A live process. `env` is what its children get; a value of None removes a variable."""

    def __init__(self, world, address, env):
        self.world, self._address, self.env, self.session = world, address, dict(env), ""
        self.folder = world.home
        self.pid = eventually(self._hello, f"a puppet at {address}")

    def at(self, folder):
        """Itself, as if it had been started there."""
        self.folder = folder
        return self

    def _hello(self):
        try:
            return self._ask(None)
        except (FileNotFoundError, ConnectionRefusedError):
            return None

    def _ask(self, request):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(self._address)
            connection.sendall(marshal.dumps(request))
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as stream:
                return marshal.loads(stream.read())

    def _request(self, *argv, env=None, stdin="", cwd=None):
        """A command's arguments, whole environment and folder, and its input as bytes."""
        variables = {timeouts.VARIABLE: self.world.timeouts, **self.env, **(env or {})}
        environment = {key: str(value) for key, value in variables.items() if value is not None}
        request = {"argv": list(map(str, argv)), "env": environment, "cwd": str(cwd or self.folder)}
        return request, stdin if isinstance(stdin, bytes) else stdin.encode()

    def start(self, *argv, **options):
        (request, stdin), files = self._request(*argv, **options), self.world.scratch_name()
        Path(files + ".in").write_bytes(stdin)
        pid = self._ask({**request, "files": files})
        assert isinstance(pid, int), pid
        return Running(pid, files)

    def run(self, *argv, **options):
        return self.start(*argv, **options).result()

    def fmlock(self, *arguments, **options):
        return self.run(FMLOCK, *arguments, **options)

    def python(self, code, *arguments, **options):
        return self.run(sys.executable, "-c", code, *arguments, **options)

    def _fire(self, how, name, *arguments, env=None, stdin=None, **payload):
        payload = {"session_id": self.session, "cwd": str(self.folder), **payload}
        env = {"CLAUDE_PROJECT_DIR": self.folder, **(env or {})}
        command = own_command("hook", name, *arguments)
        return how(*command, env=env, stdin=json.dumps(payload) if stdin is None else stdin)

    def hook(self, name, *arguments, **options):
        """Runs it as `init` registers it. Keywords go into the payload, but for `env` and `stdin`."""
        return self._fire(self.run, name, *arguments, **options)

    def start_hook(self, name, *arguments, **options):
        return self._fire(self.start, name, *arguments, **options)

    def begin(self, source="startup", **options):
        return self.hook("session-start", source=source, **options)

    def write(self, path="file.txt", **options):
        """The pre-tool hook's answer to a Write."""
        tool_input = {"file_path": str(self.world.home / path), "content": "x"}
        return self.hook("pre-tool", tool_name="Write", tool_input=tool_input, **options)

    def bash(self, command, **options):
        """The pre-tool hook's answer to a shell command."""
        return self.hook("pre-tool", tool_name="Bash", tool_input={"command": command}, **options)

    @property
    def owns(self):
        return self.fmlock("check").status == 0

    def child(self, name, *arguments, through=()):
        """A puppet below this one, whose program is called `name`. `through` is a wrapper such as `unshare`."""
        address = self.world.scratch_name()
        self.start(*through, self.world.program(name), *arguments, env={"PUPPET_SOCKET": address})
        return Puppet(self.world, address, self.env).at(self.folder)

    def claude(self, *arguments, session=None, name="claude", through=()):
        """A Claude session below this process, which declares its own pid and id."""
        puppet = self.child(name, *arguments, through=through)
        puppet.env["CLAUDE_PID"] = puppet.pid
        puppet.use_session(session or f"session-{next(self.world.counter)}")
        return puppet

    def use_session(self, session):
        self.session = self.env["CLAUDE_CODE_SESSION_ID"] = session

    def signal(self, number):
        os.kill(self.pid, number)

    def suspend(self):
        self.signal(signal.SIGSTOP)
        threads = [psutil.Process(thread.id) for thread in psutil.Process(self.pid).threads()]
        eventually(lambda: all(thread.status() == psutil.STATUS_STOPPED for thread in threads))

    def kill(self):
        self.signal(signal.SIGKILL)
        eventually(lambda: is_gone(self.pid))


@contextmanager
def warm_puppet():
    """The address of a puppet that has fmlock loaded."""
    with tempfile.TemporaryDirectory(prefix="fm-", dir="/tmp") as folder:
        argv = [sys.executable, "-E", Path(__file__).with_name("warm_puppet.py"), CHECKOUT, " " * 3000]
        env = {"PUPPET_SOCKET": f"{folder}/socket", "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "PADDING": " " * 3000}
        with subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL) as process:
            try:
                yield env["PUPPET_SOCKET"]
            finally:
                process.kill()


class World:
    def __init__(self, root, table="proc", warm=None):
        """Everything descends from a fork of `warm`, if there is one: see `warm_puppet`."""
        self.root = Path(root).resolve()
        self.home, self.user = self.root / "project", self.root / "user"
        (self.home / ".fmlock").mkdir(parents=True)
        self.user.mkdir()
        self.state = StateDir(self.home / ".fmlock/state")
        self.counter, self.timeouts = itertools.count(1), None
        # A socket's path must be short.
        self._scratch = Path(tempfile.mkdtemp(prefix="fm-", dir="/tmp"))
        path = f"{Path(FMLOCK).parent}:/usr/bin:/bin"
        env = {"PATH": path, "HOME": str(self.user), "LANG": "C.UTF-8", "FMLOCK_PROCESS_TABLE": table}
        env["FMLOCK_VENV"] = sys.prefix  # so that the launchers in bin/ build nothing
        if mutant := os.environ.get("MUTANT_CHECKOUT"):  # see tests/proof/safeguards.py
            env["PYTHONPATH"] = mutant
        self._init = self._first_process(env, warm)

    def _first_process(self, env, warm):
        address, null = self.scratch_name(), subprocess.DEVNULL
        launch = {"PUPPET_SOCKET": address, "PUPPET_IS_INIT": "1", "PATH": env["PATH"], "LANG": env["LANG"]}
        if warm:
            # To its end: the warm puppet dies if a short test has removed the folder that it writes the status in.
            assert Puppet(self, warm, launch).run(self.program("terminal")).status == 0
        else:
            subprocess.run([self.program("terminal")], env=launch, stdin=null, stdout=null, stderr=null, check=True)
        return Puppet(self, address, env)

    @cached_property
    def terminal(self):
        """A person's shell."""
        if any(map(recognise, System({}).processes.ancestry(self._init.pid))):
            pytest.skip("an agent adopts this machine's orphans, so no process here is free of one")
        return self._init

    def set_timeouts(self, **seconds):
        """Change these fields of `Timeouts`, and no others, for the commands that start from now on."""
        self.timeouts = " ".join(f"{name}={value}" for name, value in seconds.items())

    def claude(self, *arguments, **options):
        return self._init.claude(*arguments, **options)

    def agent(self, name, *arguments, **options):
        return self._init.child(name, *arguments, **options)

    def owner(self, folder=None):
        """A Claude session that has started and owns the home, or the one at `folder`."""
        session = self.claude().at(folder or self.home)
        assert "this session owns" in session.begin().context
        return session

    def scratch_name(self):
        return str(self._scratch / str(next(self.counter)))

    def program(self, name):
        path = self._scratch / "bin" / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not (script := self._scratch / "puppet").exists():
                # The interpreter's own path may be too long for a script's first line, or hold a space.
                (python := self._scratch / "python").symlink_to(os.path.realpath(sys.executable))
                # Written by another process, so that no thread of ours can leak it, open, into a child.
                text = f"#!{python} -IS\n{PUPPET}"
                subprocess.run(["tee", script], input=text.encode(), stdout=subprocess.DEVNULL, check=True)
                script.chmod(0o755)
            os.link(script, path)
        return str(path)

    def open_home(self):
        """The home, for reading its state from the test's own process."""
        return Home(str(self.home), self.state, System(self._init.env))

    def settings(self, text, *, trust=True):
        (self.home / ".fmlock/config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        if trust:
            approve(self.open_home())

    def status(self, folder=None):
        return self._init.fmlock("status", "--json", cwd=folder).json

    def holder(self, folder):
        """The pid in that home's `.lock`, or None."""
        try:
            return int((folder / ".fmlock/state/.lock").read_text())
        except FileNotFoundError:
            return None

    def journal(self):
        return self._init.fmlock("log", "--json", "-n", "1000").json

    @property
    def lock_pid(self):
        """The pid in `.lock`, or None."""
        try:
            return int(Path(self.state.lock).read_text())
        except FileNotFoundError:
            return None

    def files(self):
        """Every state file's content, but for the hooks' notes on why they stood down."""
        paths = (path for path in Path(self.state.root).rglob("*") if path.is_file())
        return {str(path): path.read_bytes() for path in paths if str(path.parent) != self.state.hook_traces}

    def processes(self, word):
        """The live processes of this world that have `word` among their arguments, such as "_keeper"."""
        found = []
        for process in psutil.Process(self._init.pid).children(recursive=True):
            try:
                found += [process] if word in process.cmdline() else []
            except psutil.Error:
                continue
        return found

    def end_keeper(self):
        """So that nothing vouches for the owner once its record is deleted."""
        for keeper in self.processes("_keeper"):
            keeper.kill()
            eventually(lambda pid=keeper.pid: is_gone(pid))

    def close(self):
        init = psutil.Process(self._init.pid)
        while living := [each for each in init.children(recursive=True) if not is_gone(each.pid)]:
            for process in living:
                try:
                    process.kill()
                except psutil.NoSuchProcess:
                    continue
            time.sleep(0.005)
        init.kill()
        shutil.rmtree(self._scratch, ignore_errors=True)
