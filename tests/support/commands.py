"""Commands for `fmlock exec` to run, and repositories to run them in."""

import os
from pathlib import Path

import pytest

from tests.support.repositories import GIT_OPTIONS, copy_repository
from tests.support.world import FMLOCK, eventually

_LINGER = 'echo $$ > "$1.draft"; mv "$1.draft" "$1.pid"; until [ -e "$1.end" ]; do sleep 0.05; done'


class Lingering:
    """`fmlock exec OPTIONS` of a command that runs until it is told to finish. `before` is shell text."""

    def __init__(self, parent, *options, before="", through=(), **start):
        self._files = parent.world.scratch_name() + "-command"
        command = ["sh", "-c", f"{before}\n{_LINGER}", "sh", self._files]
        self.fmlock = parent.start(*through, FMLOCK, "exec", *options, "--", *command, **start)

    @property
    def started(self):
        return os.path.exists(self._files + ".pid")

    def running(self):
        eventually(lambda: self.started or self.fmlock.done, "the command's start")
        assert self.started, self.fmlock.result()
        return self

    @property
    def pid(self):
        return int(Path(self.running()._files + ".pid").read_text())

    def says(self, text):
        eventually(lambda: text in self.fmlock.output or self.fmlock.done, text)
        assert text in self.fmlock.output
        return self

    def finish(self):
        Path(self._files + ".end").touch()
        return self.fmlock.result()


def git(world, *arguments, cwd=None):
    result = world.terminal.run("git", *GIT_OPTIONS, *arguments, cwd=cwd)
    assert result.status == 0, result
    return result


def make_repository(world, path=None):
    copy_repository("git init -q; git commit -q --allow-empty -m first", path or world.home)


def add_worktree(world, place="../linked", *options):
    git(world, "worktree", "add", "-q", *options, place)
    return (world.home / place).resolve()


def add_project(world, name="other"):
    (world.root / name / ".fmlock").mkdir(parents=True)
    return world.root / name


def own_namespace(world):
    """A wrapper that runs a command in a new PID namespace, which ends with the wrapper."""
    wrapper = ("unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child")
    if world.terminal.run("env", *wrapper, "true").status != 0:
        pytest.skip("this machine allows no PID namespace")
    return wrapper
