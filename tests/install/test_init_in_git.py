"""What `init` does and says where git would take its registrations away, hide the user's files, or refuse."""

import os
import re
import subprocess

import pytest

from tests.install.project import LOCAL, Project
from tests.support.world import QUOTED_FMLOCK

GEMINI = ".gemini/settings.json"


@pytest.fixture
def project(world):
    return Project(world)


def test_claudes_hooks_go_where_a_stash_leaves_them(project):
    project.put(LOCAL, "{}")
    project.commit()
    before = project.tree()
    assert "warning" not in project.init().out and project.git("status", "--porcelain") == ""
    project.git("stash", "-u")
    assert project.read(".claude/settings.json")["hooks"] and project.faults() == []
    project.init("--uninstall")
    assert project.tree() == before


def test_a_tracked_file_without_an_alternative_is_named_with_a_cure_that_works(project):
    project.put(GEMINI, "{}")
    project.commit()
    for _ in range(2):
        said = project.init("--agent=gemini").out
        assert f"{GEMINI}: git tracks this file, so `git stash`" in said
    assert any("git tracks this file" in message for _, message in project.faults())
    cure = re.search("Move it to your own settings: `(.*)`", said)[1].replace("fmlock init", f"{QUOTED_FMLOCK} init")
    subprocess.run(["/bin/sh", "-c", cure], env=project.env, check=True, capture_output=True)
    assert "git tracks" not in project.init("--agent=gemini").out
    assert project.git("status", "--porcelain") == "" and project.read(project.user / GEMINI)["hooks"]


def test_hiding_the_users_own_file_from_git_is_said(project):
    project.put(GEMINI, "{}")
    said = project.init("--agent=gemini", "--agent=codex").out
    assert f"{GEMINI}: it is yours, and git now ignores it" in said and said.count("it is yours") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_gits_refusal_of_a_repository_is_reported(project):
    project.put(GEMINI, "{}")
    project.commit()
    os.chown(project.path, 12345, 12345)
    said = project.init("--agent=gemini").out
    assert "git refuses this repository" in said and "dubious ownership" in said and "safe.directory" in said


def test_agents_that_load_no_hooks_in_a_worktree_are_named_until_the_user_has_them(project):
    project.git("worktree", "add", "-q", project.root / "linked")
    project.init("--agent=claude", "--agent=pi")
    unguarded = "warning: pi: in a worktree that `fmlock worktree` did not make"
    assert unguarded in (said := project.init().out) and "Claude Code: a session" not in said
    project.init("--user", "--agent=pi")
    assert unguarded not in project.init().out


@pytest.mark.real
def test_uninstall_takes_fmlock_out_of_every_checkout(world, project):
    linked = project.root / "linked"
    project.git("worktree", "add", "-q", linked)
    project.init()
    assert world.terminal.fmlock("exec", "--", "true", cwd=linked).status == 0 and (linked / ".fmlock").exists()
    project.init("--uninstall")
    assert world.terminal.fmlock("status", "--json", cwd=project.path).json["state"] == "no home"
    assert not (linked / ".fmlock").exists()
