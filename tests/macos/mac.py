"""Sessions on the model of a Mac, or on a real one."""

import json
import marshal
import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from fmlock.system.own_command import BOOTSTRAP, PACKAGE_PARENT
from tests.support.world import eventually, is_gone

# Name another checkout to see which of these tests it fails.
PACKAGE = os.environ.get("MAC_PACKAGE", PACKAGE_PARENT)
_START = f"import sys;sys.path.append({str(Path(__file__).parent)!r});import model;sys.path.pop();model.main()"


class Mac:
    """`package` is the folder that holds the `fmlock` which it runs. Only the first has the project's disk."""

    def __init__(self, world, host="mac", package=PACKAGE, **facts):
        if sys.platform != "linux":
            pytest.skip("the model is made of Linux's /proc")
        self.world, self.host, self.package, self._folder = world, host, str(package), world.root / "model"
        self.python = self._folder / "bin/python"
        if not self._folder.exists():
            self.python.parent.mkdir(parents=True)
            for name in "lib", "pyvenv.cfg":
                (self._folder / name).symlink_to(Path(sys.prefix, name))
            # It keeps fmlock's arguments in sight of the process table.
            script = f"#!/bin/sh\nexec '{sys.executable}' -EPS -c \"{_START}\" '{self._folder}' \"$@\"\n"
            assert world.terminal.run("sh", "-c", 'cat > "$0"; chmod +x "$0"', self.python, stdin=script).status == 0
        self._facts = {
            "name": f"{host}.local",
            "hardware": host.encode().ljust(16, b"."),
            "boot": f"{host}-0",
            "booted": int(psutil.boot_time()) - (0 if host == "mac" else 1000),
            "has_the_disk": host == "mac",
            "stepped_after": sys.maxsize,
            "system_error": "",
            "full_sync_error": 0,
        }
        self.change(**facts)

    def change(self, **facts):
        """For the processes that start from now on."""
        self._facts |= facts
        (self._folder / "draft").write_bytes(marshal.dumps(self._facts))
        (self._folder / "draft").rename(self._folder / self.host)

    def step_clock_back(self):
        """By an hour."""
        self.change(stepped_after=int(time.clock_gettime(time.CLOCK_BOOTTIME) * 100))
        eventually(lambda: time.clock_gettime(time.CLOCK_BOOTTIME) * 100 > self._facts["stepped_after"] + 2)

    def reboot(self, **facts):
        """After a power failure, so that nothing is released."""
        everyone = psutil.Process(self.world.terminal.pid).children(recursive=True)
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in everyone:
                try:
                    act(process)
                except psutil.NoSuchProcess:
                    continue
        eventually(lambda: all(is_gone(each.pid) for each in everyone))
        self.change(boot=self._facts["boot"] + "+", booted=self._facts["booted"] + 7, **facts)

    def join_another_network(self):
        self.change(name="dhcp-17.example")

    def lstart(self, pid):
        """What `ps -o lstart=` prints in UTC."""
        ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
        return time.asctime(time.gmtime(self._facts["booted"] + ticks // 100))

    def processes(self, word):
        return self.world.processes(word)

    def sandbox(self, profile):
        """The words that put a command in a new one."""
        return ["env", f"MAC_SANDBOX={profile}:{next(self.world.counter)}:{self.world.home}"]

    @property
    def syncs(self):
        return (self._folder / "log").read_text().splitlines()

    def session(self, agent="claude", *arguments):
        """Not a fork of the warm puppet, whose variables the model could not read."""
        parent, variables = self.world.terminal, ("env", f"MAC_HOST={self.host}")
        if agent == "claude":
            return Session(self, parent.claude(*arguments, through=variables), agent)
        puppet = parent.child(agent, *arguments, through=variables)
        puppet.session = puppet.env["CODEX_SESSION_ID"] = f"session-{next(self.world.counter)}"
        return Session(self, puppet, agent)

    def owner(self, agent="claude", *arguments, folder=None):
        session = self.session(agent, *arguments)
        session.puppet.at(folder or self.world.home)
        started = session.hook("session-start", source="startup")
        assert "this session owns" in started.context, started
        return session

    @property
    def terminal(self):
        return Session(self, self.world.terminal, "")


class RealMac(Mac):
    """The same tests then check the model's assumptions. Those that change the machine are skipped."""

    def __init__(self, world):
        self.world, self.host, self.package, self.python = world, "mac", PACKAGE, sys.executable

    def change(self, **facts):
        pytest.skip("only the model can do that")

    reboot = step_clock_back = change
    syncs = property(change)

    def join_another_network(self):
        pass

    def lstart(self, pid):
        return self.world.terminal.run("ps", "-o", "lstart=", "-p", pid, env={"TZ": "UTC", "LC_ALL": "C"}).out.strip()

    def processes(self, word):
        """Nothing adopts this world's orphans, so they are known by their folder or their variables."""
        found = psutil.process_iter(["cmdline", "cwd", "environ"])
        found = [each for each in found if word in (each.info["cmdline"] or ())]
        return [each for each in found if str(self.world.root) in f"{each.info['cwd']} {each.info['environ']}"]

    def sandbox(self, profile):
        if profile == "strict":
            self.change()
        hidden = '(sysctl-name "kern.bootsessionuuid" "kern.proc.all")'
        hidden += '(sysctl-name-prefix "kern.proc.pid.")' * (profile == "gemini")
        rules = f"(deny sysctl-read {hidden}) (deny signal) (allow signal (target same-sandbox))"
        rules += f' (deny file-write* (subpath "{self.world.user}"))'
        return ["/usr/bin/sandbox-exec", "-p", f"(version 1) (allow default) {rules}"]


class Session:
    def __init__(self, mac, puppet, agent):
        self.mac, self.puppet, self.pid, self._agent = mac, puppet, puppet.pid, agent

    @property
    def command(self):
        return [str(self.mac.python), "-EPS", "-c", BOOTSTRAP, self.mac.package]

    def start(self, *arguments, sandbox="", env=None, program=None, **options):
        """Each call gets a sandbox of its own, as each of an agent's shell commands does."""
        env = {"MAC_HOST": self.mac.host, "FMLOCK_PROCESS_TABLE": None, **(env or {})}
        if sandbox:
            env |= {"SANDBOX_RUNTIME": "1"} if self._agent == "claude" else {"CODEX_SANDBOX": "seatbelt"}
        through = self.mac.sandbox(sandbox) if sandbox else []
        return self.puppet.start(*through, *(program or self.command), *arguments, env=env, **options)

    def fmlock(self, *arguments, **options):
        return self.start(*arguments, **options).result()

    def python(self, code, *arguments, **options):
        start = "import sys;sys.path.insert(0, sys.argv.pop(1))\n"
        return self.fmlock(
            *arguments, program=[self.mac.python, "-EP", "-c", start + code, self.mac.package], **options
        )

    def hook(self, name, sandbox="", env=None, **payload):
        stdin = json.dumps({"session_id": self.puppet.session, "cwd": str(self.puppet.folder), **payload})
        env = {"CLAUDE_PROJECT_DIR": os.fspath(self.puppet.folder), **(env or {})}
        return self.fmlock("hook", name, "--agent", self._agent, stdin=stdin, sandbox=sandbox, env=env)

    def write(self, path="file.txt", **options):
        tool_input = {"file_path": str(self.mac.world.home / path), "content": "x"}
        return self.hook("pre-tool", tool_name="Write", tool_input=tool_input, **options)

    def bash(self, command):
        return self.hook("pre-tool", tool_name="Bash", tool_input={"command": command})
