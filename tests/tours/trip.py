"""A user at a terminal, in a project that uses real tools."""

import json
from pathlib import Path

import pytest

from tests.support import FMLOCK
from tests.support.world import PATIENCE_FOR_A_SUITE
from tests.tours import tools
from tests.tours.projects import COMMIT, REMOTE
from tests.worktrees.repository import USER


class Trip:
    def __init__(self, world, project, git):
        if project.needs_new_git and git == "oldest":
            pytest.skip("the oldest git does not have this")
        self.world, self.project, self.main = world, project, world.home
        world.terminal.env |= tools.environment(git, world.root / "programs")
        (world.user / ".gitconfig").write_text(f'{USER}[protocol "file"]\nallow = always\n')
        (self.main / ".fmlock").rmdir()
        for name, text in project.files.items():
            (self.main / name).parent.mkdir(parents=True, exist_ok=True)
            (self.main / name).write_text(text)
        steps = (project.init, project.install, COMMIT, REMOTE, project.layout, "pwd -P")
        self.main = Path(self.sh("\n".join(steps)).splitlines()[-1])
        self.sh("echo .fmlock/ >> $(git rev-parse --git-path info/exclude); mkdir .fmlock")
        self.settle(setup=project.setup)
        self.variables = dict(project.variables)
        if project.venv:
            venv = self.main / project.venv
            self.variables |= {"VIRTUAL_ENV": venv, "PATH": f"{venv}/bin:{world.terminal.env['PATH']}"}

    def settle(self, *, setup, more=""):
        text = f"[land]\ncheck = {json.dumps(self.project.check)}\n{more}\n[worktree]\n"
        (self.main / ".fmlock/config.toml").write_text(text + (f"setup = {json.dumps(setup)}\n" if setup else ""))
        self.sh("fmlock trust --yes")

    def run(self, *argv, cwd=None, env=None):
        return self.world.terminal.start(*argv, cwd=cwd or self.main, env=env).result(PATIENCE_FOR_A_SUITE)

    def sh(self, script, cwd=None):
        result = self.run("sh", "-ec", script, cwd=cwd)
        assert result.status == 0, result
        return result.out.strip()

    def fmlock(self, *arguments, cwd=None):
        """In the user's usual environment."""
        return self.run(FMLOCK, *arguments, cwd=cwd, env=self.variables)

    def worktree(self, name):
        made = self.fmlock("worktree", name, "--json")
        assert made.status == 0 and made.json["ready"], made
        return Path(made.json["project"])

    def commit(self, folder, script, title):
        self.sh(f"{script}\ngit add -A; git commit -qm {title}", folder)

    @property
    def tip(self):
        return self.sh("git rev-parse main")

    @property
    def surroundings(self):
        """The main checkout's hooks, settings and environment."""
        hooks = 'find "$(git rev-parse --git-path hooks)/" -type f -exec cksum {} + | sort'
        return self.sh(f"{hooks}; git config --local --list | grep -v ^fmlock; {self.project.probe}")

    def require_fresh_clone_to_pass(self):
        project, clone = self.project, self.world.root / "fresh"
        top, inside = self.sh("git rev-parse --show-toplevel; git rev-parse --show-prefix; echo .").split("\n")[:2]
        if "sparse" in project.layout:  # which cannot serve what it lacks
            self.sh("git push -q")
            top = self.world.root / "remote.git"
        steps = (f"git clone -q {top} {clone}", f"cd {clone}/{inside}", project.fresh, project.setup, project.check)
        self.sh("\n".join(steps))
