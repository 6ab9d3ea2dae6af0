"""One test's world: a home, a git project and the mock model, shared by all its agents."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from tests.live.model import Model
from tests.live.pins import PINS
from tests.live.terminal import Session, Terminal
from tests.live.waiting import PATIENCE


class Lab:
    def __init__(self, root, search_path):
        self.home, self.project = root / "home", root / "project"
        self.model = Model()
        self.script = self.model.script
        path = os.pathsep.join([*(str(pin.program.parent) for pin in PINS.values()), search_path])
        self.env = {
            "HOME": str(self.home),
            "PATH": path,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self._terminals, self.commands = [], []
        # Codex runs commands in a login shell, where the system profile replaces PATH.
        self.write(self.home / ".bash_profile", f"export PATH={shlex.quote(path)}\n")
        self.write(self.home / ".gitconfig", "[user]\nname = lab\nemail = lab@example.invalid\n")
        self.project.mkdir()
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "Start")
        self.commands.clear()

    def write(self, path, content):
        """Write text, or anything else as JSON. A relative path is in the project."""
        path = Path(self.project, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        return path

    def run(self, *argv, env=None, cwd=None, input="", check=True, timeout=2 * PATIENCE):
        """Run a program to its end, with no agent above it."""
        __tracebackhide__ = True
        argv = [str(word) for word in argv]
        # Files, not pipes: a daemon that the program leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            options = {"env": self.env | (env or {}), "cwd": cwd or self.project, "timeout": timeout}
            options["start_new_session"] = True  # A group of its own, as a shell gives each job.
            status = "none"
            try:
                status = subprocess.run(argv, input=input.encode(), stdout=out, stderr=err, **options).returncode
            finally:
                stdout, stderr = _read_back(out), _read_back(err)
                self.commands.append(f"$ {shlex.join(argv)}\n{stdout[-3000:]}{stderr[-3000:]}[exit status {status}]")
        assert not (check and status), self.commands[-1]
        return subprocess.CompletedProcess(argv, status, stdout, stderr)

    def fmlock(self, *args, **options):
        """Run fmlock as a user at a plain shell would. Pass `check=False` where it may say no."""
        __tracebackhide__ = True
        return self.run("fmlock", *args, **options)

    def terminal(self, *argv, env=None, cwd=None, driver=None):
        place = (f"/tmp/tmux-{len(self._terminals)}.sock", argv, self.env | (env or {}), cwd or self.project)
        self._terminals.append(Session(driver, *place) if driver else Terminal(*place))
        return self._terminals[-1]

    def evidence(self):
        """(title, text) of all that helps to explain a failure."""
        for number, terminal in enumerate(self._terminals, 1):
            yield f"terminal {number}: {shlex.join(terminal.argv)}", terminal.screen
        yield "commands", "\n".join(self.commands)
        yield "model", self.model.transcript()


def _read_back(file):
    file.seek(0)
    return file.read().decode(errors="replace")
