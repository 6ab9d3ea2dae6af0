"""A scratch user's desk: projects, a terminal, and stand-in sessions that run the hooks as `init` registered them."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

FMLOCK = os.path.join(sysconfig.get_path("scripts"), "fmlock.exe")
# The interpreter itself: in a virtual environment, sys.executable only launches it.
PYTHON = os.path.join(sys.base_prefix, "python.exe")
EVENTS = {
    "session-start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "pre-tool": "PreToolUse",
    "turn-end": "Stop",
    "auto-arm": "Stop",
    "session-end": "SessionEnd",
}
_NOT_INHERITED = ("CLAUDE", "CODEX_", "GEMINI_", "FM_", "FMLOCK_", "PYTHON", "XDG_", "HOME")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @classmethod
    def of(cls, status, out, err):
        """Whatever fmlock prints is UTF-8, and never a crash."""
        result = cls(status, out.decode(), err.decode())
        assert "Traceback" not in result.err and "unexpected error" not in result.err, result.err
        return result

    @property
    def ok(self):
        assert self.status == 0, self
        return self.out

    @property
    def json(self):
        return json.loads(self.ok)


def until(condition, what):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.1)
    return found


def has_ended(pid):
    return not psutil.pid_exists(pid)


class Desk:
    def __init__(self, root):
        self.root, self.user = Path(os.path.realpath(root)), Path(os.path.realpath(root), "user")
        self.tools, self.temp = self.root / "my tools", self.root / "temp"
        for folder in (self.user, self.tools, self.temp):
            folder.mkdir()
        self.environ = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        system = os.path.join(os.environ["SYSTEMROOT"], "system32")
        self.environ |= {
            "USERPROFILE": str(self.user),
            "LOCALAPPDATA": str(self.user / "AppData" / "Local"),
            "TEMP": str(self.temp),
            "TMP": str(self.temp),
            "PATH": os.pathsep.join([str(self.tools), system, sys.base_prefix]),
        }
        self._started = []

    def project(self, name="café app", settings=""):
        folder = self.user / name
        (folder / "src").mkdir(parents=True)
        (folder / "src" / "a.txt").write_text("a")
        assert self.fmlock("init", "--agent", "claude", cwd=folder).ok
        if settings:
            (folder / ".fmlock" / "config.toml").write_text(settings, encoding="utf-8")
            assert self.fmlock("trust", "--yes", cwd=folder).ok
        return folder

    def run(self, argv, *, cwd, text=""):
        done = subprocess.run(argv, cwd=cwd, env=self.environ, input=text.encode(), capture_output=True, timeout=120)
        return Result.of(done.returncode, done.stdout, done.stderr)

    def fmlock(self, *arguments, cwd):
        return self.run([FMLOCK, *map(str, arguments)], cwd=cwd)

    def start(self, argv, *, cwd, **variables):
        pipe = subprocess.PIPE
        self._started.append(subprocess.Popen(argv, cwd=cwd, env=self.environ | variables, stdin=pipe, stdout=pipe))
        return self._started[-1]

    def session(self, project):
        if not (program := self.root / "claude.exe").exists():
            shutil.copy(PYTHON, program)
        name, script = str(uuid.uuid4()), Path(__file__).with_name("stand_in.py")
        variables = {"PYTHONHOME": sys.base_prefix, "CLAUDE_CODE_SESSION_ID": name, "CLAUDE_PROJECT_DIR": str(project)}
        return Session(self.start([program, "-S", script], cwd=self.root, **variables), name, project)

    def owner(self, project):
        session = self.session(project)
        assert session.hook("session-start", source="startup").ok
        return session

    def close(self):
        for process in self._started:
            process.kill()
            with suppress(OSError):
                process.stdin.close()
            process.stdout.close()
            process.wait()


class Session:
    def __init__(self, process, name, project):
        self.process, self.id, self.project, self.pid = process, name, project, process.pid

    def run(self, argv, *, text="", cwd=None):
        request = {"argv": argv, "input": text, "cwd": str(cwd or self.project)}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        status, *streams = json.loads(self.process.stdout.readline())
        return Result.of(status, *map(bytes.fromhex, streams))

    def fmlock(self, *arguments, cwd=None):
        return self.run([FMLOCK, *map(str, arguments)], cwd=cwd)

    def registered(self, name):
        settings = json.loads((self.project / ".claude" / "settings.local.json").read_bytes())
        hooks = (hook for group in settings["hooks"][EVENTS[name]] for hook in group["hooks"])
        return next([hook["command"], *hook["args"]] for hook in hooks if name in hook["args"])

    def payload(self, name, **fields):
        common = {"session_id": self.id, "cwd": str(self.project), "hook_event_name": EVENTS[name]}
        return json.dumps(common | fields, ensure_ascii=False)

    def hook(self, name, **fields):
        return self.run(self.registered(name), text=self.payload(name, **fields))

    def ask(self, tool, cwd=None, **given):
        """The gate's answer and its reason."""
        said = self.hook("pre-tool", tool_name=tool, tool_input=given, cwd=str(cwd or self.project)).ok
        answer = json.loads(said or "{}").get("hookSpecificOutput", {})
        return answer.get("permissionDecision", "pass"), answer.get("permissionDecisionReason", "")

    def tasks(self):
        return {task["name"]: task for task in self.fmlock("tasks", "--json").json}

    def kill(self):
        self.process.kill()
        self.process.wait()
