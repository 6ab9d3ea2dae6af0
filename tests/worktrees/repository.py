"""A project in git, for the tests of making and pruning worktrees."""

import json
from pathlib import Path

from tests.support import eventually
from tests.support.repositories import copy_repository

USER = "[user]\nname = t\nemail = t@example.com\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n"
FIRST = "git init -qb main; echo .env > .gitignore; git add .; git commit -qm first"


class Repository:
    """Its methods act as a person, by default in the main checkout."""

    def __init__(self, world, first=FIRST):
        """`first` is the shell text that makes the repository. It runs once, for all tests."""
        self.world, self.root = world, world.home
        (world.user / ".gitconfig").write_text(USER)
        copy_repository(first, self.root)

    @property
    def worktrees(self):
        return self.root.with_name(self.root.name + ".worktrees")

    def sh(self, script, cwd=None):
        result = self.world.terminal.run("sh", "-ec", script, cwd=cwd or self.root)
        assert result.status == 0, result
        return result.out.strip()

    def fmlock(self, *arguments, cwd=None):
        return self.world.terminal.fmlock(*arguments, cwd=cwd or self.root)

    def make(self, *arguments, cwd=None):
        result = self.fmlock("worktree", "--json", *arguments, cwd=cwd)
        assert result.status == 0, result
        return result.json

    def worktree(self, *arguments, cwd=None):
        return Path(self.make(*arguments, cwd=cwd)["path"])

    def commit(self, folder, name="work"):
        self.sh(f"echo {name} >> {name}; git add {name}; git commit -qm {name}", folder)

    def merged(self, name):
        """A worktree whose one commit the main checkout has."""
        self.commit(path := self.worktree(name), name)
        self.sh(f"git merge -q {name}")
        return path

    def prune(self, *arguments, cwd=None):
        """Why each was kept, by the name of its folder: empty if it was removed."""
        rows = self.fmlock("worktree", "--prune", "--json", *arguments, cwd=cwd).json
        assert all(row["removed"] != bool(row["reason"]) for row in rows)
        return {Path(row["path"]).name: row["reason"] for row in rows}

    def set_up_with(self, command, *, trust=True):
        self.world.settings(f"[worktree]\nsetup = {json.dumps(command)}\n", trust=trust)

    def status(self, folder=None):
        return self.sh("git status --porcelain -uall", folder).splitlines()

    @property
    def branches(self):
        return self.sh("git for-each-ref --format='%(refname:lstrip=2)' refs/heads").split()


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip(), f"a pid in {path}"))


def bare(world):
    """A bare repository with the trunk's worktree beside it."""
    repository = Repository(world)
    repository.sh("mkdir ../hub; git clone -q --bare . ../hub/.bare; git -C ../hub/.bare worktree add -q ../main main")
    repository.root = world.root / "hub/main"
    (repository.root / ".fmlock").mkdir()
    return repository
