import pytest

from fmlock.gate.shell import judge_command
from fmlock.gate.verdict import ASK, DENY, PASS
from tests.gate.scratch import Scratch, judge_of


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("src/app.py", DENY),
        ("not/there/yet.py", DENY),
        (".git/config", DENY),
        ("../link/new.py", DENY),
        ("../tmp/../project/new.py", DENY),
        (".worktrees/nested/../new.py", DENY),
        (".worktrees/nested/not/there.py", PASS),
        ("../sibling/README.md", PASS),
        ("../project-two/README.md", PASS),
        ("../PROJECT/../tmp/x", PASS),
        ("", ASK),
        ("a\0b", ASK),
        ("a/" * 5000, ASK),
    ],
    ids=lambda each: repr(each[:30]),
)
def test_an_edit_is_judged_by_where_it_lands(scratch, path, answer):
    assert scratch.judge_of_home.judge_write(path, str(scratch.home)).answer == answer


def test_a_submodule_is_part_of_the_home(tmp_path):
    own = Scratch(tmp_path).build()
    own.run("git clone -q . ../lib && git -c protocol.file.allow=always submodule add -q ../lib lib", check=True)
    assert (own.home / "lib/.git").is_file()
    assert own.judge_of_home.judge_write("lib/README.md", str(own.home)).answer == DENY
    assert own.judge("git -C lib checkout .").answer == DENY


def test_a_dangling_link_into_the_home_is_followed(scratch, tmp_path):
    (tmp_path / "link").symlink_to(scratch.home / "new.py")
    assert scratch.judge_of_home.judge_write("link", str(tmp_path)).answer == DENY


@pytest.mark.parametrize(
    ("home", "cwd", "command", "answer"),
    [
        ("src", ".", "git reset --hard", DENY),
        ("src", "docs", "git stash", DENY),
        ("src", ".", "rm -rf .git", DENY),
        ("src", ".", "ruff format", DENY),
        ("src", ".", "touch docs/new.md", PASS),
        ("src", ".worktrees/nested", "git reset --hard", PASS),
        (".worktrees/nested", ".worktrees/nested", "touch x", DENY),
        (".worktrees/nested", ".", "git -C .worktrees/nested stash", DENY),
        (".worktrees/nested", ".", "git worktree remove nested", DENY),
        (".worktrees/nested", ".", "rm -rf .worktrees", DENY),
        (".worktrees/nested", ".", "rm -rf .git", DENY),
        (".worktrees/nested", ".", "git clean -ffdx", DENY),
        (".worktrees/nested", ".", "git commit -am x", PASS),
    ],
)
def test_a_home_may_be_a_subfolder_or_a_linked_worktree(scratch, home, cwd, command, answer):
    judge = judge_of(scratch.home / home)
    assert judge_command(command, str(scratch.home / cwd), judge, environ={}).answer == answer


def test_state_outside_the_home_is_guarded_with_its_ancestors(scratch, tmp_path):
    judge = judge_of(scratch.home, tmp_path / "a/state")
    assert judge.judge_write("a/state/.lock", str(tmp_path)).touches_state
    assert judge.judge_write(".fmlock/config.toml", str(scratch.home)).touches_state
    assert judge.judge_write("a/other", str(tmp_path)).answer == PASS
    assert judge_command("mv a b", str(tmp_path), judge, environ={}).touches_state


@pytest.mark.parametrize(
    ("inherited", "start", "answer"),
    [
        ("", "fmlock", PASS),
        ("", "cd src && fmlock --home ..", PASS),
        ("", "fmlock --state-dir .fmlock/state", PASS),
        ("", "sudo fmlock", PASS),
        ("", "FM_HOME=/other fmlock", DENY),
        ("", "FM_HOME=$PWD fmlock", DENY),
        ("", "export FM_STATE_OVERRIDE=/other; fmlock", DENY),
        ("", "env FM_HOME=/other fmlock", DENY),
        ("", 'FM_HOME="$UNKNOWN" fmlock', DENY),
        ("", "fmlock --state-dir /other", DENY),
        ("FM_HOME", "fmlock", PASS),
        ("FM_HOME", "fmlock --home .", DENY),
        ("FM_HOME", "FM_HOME= fmlock", DENY),
        ("FM_HOME", "unset FM_HOME; fmlock", DENY),
        ("FM_HOME", "env -u FM_HOME fmlock", DENY),
        ("FM_HOME", "env -i fmlock", DENY),
        ("FM_HOME", "sudo fmlock", DENY),
    ],
)
def test_exec_excuses_a_write_only_under_this_homes_own_lock(scratch, inherited, start, answer):
    judge = judge_of(scratch.home, scratch.home / "state" if inherited else None)
    environ = {inherited: str(scratch.home)} if inherited else {}
    assert judge_command(f"{start} exec -- rm keep.txt", str(scratch.home), judge, environ=environ).answer == answer
