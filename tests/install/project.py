"""A repository and a user's home folder to run `init` in."""

import json
import shutil
import subprocess

from fmlock.agents import supported
from fmlock.core.registration import LAUNCHER
from fmlock.install.inspection import inspect
from fmlock.system.machine import System
from tests.support.repositories import GIT_OPTIONS, copy_repository

LOCAL = ".claude/settings.local.json"
ALL = [f"--agent={each.name}" for each in supported()]


class Project:
    def __init__(self, world):
        self._terminal, root = world.terminal, world.root / "site"
        self.root, self.path, self.user = root, root / "my project", root / "user"
        for folder in (self.path, self.user, root / "bin"):
            folder.mkdir(parents=True)
        self.env = {"HOME": str(self.user), "PATH": str(root / "bin"), "LANG": "C.UTF-8"}
        (root / "bin/git").symlink_to(shutil.which("git"))
        copy_repository("git init -q; git commit -q --allow-empty -m Start", self.path)

    def git(self, *arguments, cwd=None):
        argv = ["git", *GIT_OPTIONS, *arguments]
        return subprocess.check_output(argv, cwd=cwd or self.path, env=self.env, text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def init(self, *arguments, **options):
        return self.fmlock("init", *arguments, **options)

    def move_installation(self, part):
        """As the launcher sees it: this part is gone."""
        launcher = self.user / LAUNCHER
        assert part in launcher.read_text()
        launcher.write_text(launcher.read_text().replace(part, "/moved"))

    def fmlock(self, *arguments, cwd=None, status=0):
        env = dict.fromkeys(self._terminal.env) | self.env
        done = self._terminal.fmlock(*arguments, cwd=cwd or self.path, env=env)
        assert status in (None, done.status), done
        return done

    def put(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name=LOCAL):
        return json.loads((self.path / name).read_bytes())

    def tree(self):
        paths = [path for path in self.root.rglob("*") if ".git" not in path.parts or path.name == "exclude"]
        return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}

    def faults(self):
        found = inspect(System(self.env), str(self.path))
        return [(each.level, each.message) for each in found if each.level != "ok"]
