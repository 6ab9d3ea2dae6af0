"""Which home and state directory an entry point resolves."""

import pytest

from fmlock.errors import NoHome
from fmlock.home.locate import locate
from fmlock.system.machine import System


@pytest.fixture
def project(tmp_path):
    for folder in ("project/.fmlock", "project/.git", "project/src/deep", "project/tree/src", "other"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/tree/.git").write_text("gitdir: ../.git/worktrees/tree")
    return tmp_path / "project"


def test_each_source_outranks_the_next(project):
    other = str(project.parent / "other")
    environ = {"FM_STATE_OVERRIDE": "/override", "FM_HOME": "/firstmate"}

    def found(**places):
        home = locate(System(environ), places, start=str(project / "src/deep"))
        return home.state.root, home.layout.is_named

    assert found(state_dir="/given", home=other) == ("/given", False)
    assert found(home=other) == (f"{other}/.fmlock/state", False)
    assert found() == ("/override", True)
    del environ["FM_STATE_OVERRIDE"]
    assert found() == ("/firstmate/state", True)
    environ["FM_HOME"] = ""
    assert found() == (f"{project}/.fmlock/state", False)


def test_the_search_does_not_leave_the_git_worktree(project):
    with pytest.raises(NoHome):
        locate(System({}), start=str(project / "tree/src"))


def test_a_home_that_does_not_exist_is_not_made(project):
    with pytest.raises(NoHome):
        locate(System({}), {"home": str(project / "typo")})


def test_commands_outside_a_home_say_so(world):
    session = world.claude()
    refused = session.fmlock("acquire", cwd=world.user)
    assert refused.status == 2 and "fmlock init" in refused.err
    assert session.fmlock("status", cwd=world.user).status == 0
    for arguments in (["--home", world.home, "acquire"], ["check", f"--home={world.home}", "--json"]):
        assert session.fmlock(*arguments, cwd=world.user).status == 0
