"""bin/fm-session-lock-lib.sh and bin/fm-sessionstart-nudge.sh."""

import shutil
from pathlib import Path

import pytest

from tests.lock.conftest import background
from tests.support.firstmate import make_checkout
from tests.support.world import CHECKOUT, FMLOCK

pytestmark = pytest.mark.real

LIBRARY, NUDGE = CHECKOUT / "bin/fm-session-lock-lib.sh", CHECKOUT / "bin/fm-sessionstart-nudge.sh"


@pytest.fixture(autouse=True)
def state(world):
    world.terminal.env |= {"FM_HOME": world.home, "FM_ROOT_OVERRIDE": make_checkout(world, world.home)}
    return world.home / "state"


def ask(session, *words, library=LIBRARY, **options):
    return session.run("bash", "-c", 'set -eu; . "$0"; "$@"', library, *words, **options)


def owns(session, state):
    """The library, the nudge and the status line agree."""
    answers = {
        ask(session, "fm_session_lock_owned_by_self", state).status == 0,
        session.run(NUDGE).silent,
        "lock: held by this session\n" in session.run(CHECKOUT / "bin/fm-lock.sh", "status").out,
    }
    (answer,) = answers
    return answer


def test_the_owner_is_told_from_a_nested_agent_a_second_resume_and_a_person(world, state):
    owner = world.claude()
    assert owner.fmlock("acquire").status == 0 and owns(owner, state)
    others = [owner.claude(), owner.child("codex"), world.claude(session=owner.session), world.terminal]
    assert not any(owns(each, state) for each in others)
    assert ask(owner, "fm_session_lock_owned_by_self", world.root).status == 1
    owner.use_session("cleared")
    assert owns(owner, state)


def test_a_session_that_shares_the_owners_pid_is_nudged(world, state):
    server = world.agent("codex", "app-server")
    server.env["CODEX_SESSION_ID"] = "first"
    assert server.fmlock("acquire").status == 0 and owns(server, state)
    server.env["CODEX_SESSION_ID"] = "second"
    assert not owns(server, state) and ask(server, "fm_harness_ancestry_pid").out == f"{server.pid}\n"


def test_a_delegate_may_write_but_is_not_firstmates_session(world, state):
    owner = world.claude()
    owner.fmlock("acquire")
    delegate = owner.claude(through=(FMLOCK, "exec", "--"))
    assert delegate.owns and not owns(delegate, state)
    assert "another live firstmate session" in delegate.run(CHECKOUT / "bin/fm-lock.sh").err


def test_the_pid_to_record_is_the_sessions_own(world):
    session = background(world)
    assert ask(session, "fm_harness_ancestry_pid").out == f"{session.pid}\n"
    for caller, env in ((world.terminal, {}), (session, {"CLAUDE_CODE_SESSION_ID": None})):
        refused = ask(caller, "fm_harness_ancestry_pid", env=env)
        assert (refused.status, refused.out) == (1, "")


def test_only_a_live_agent_is_alive_and_doubt_counts_as_one(world):
    live, dead = world.claude(), world.claude()
    dead.kill()
    words = (live.pid, dead.pid, world.terminal.pid, "", "-1", "x y")
    assert [ask(world.terminal, "fm_harness_pid_alive", each).status for each in words] == [0, 1, 1, 1, 1, 1]
    alone = {"library": shutil.copy(LIBRARY, world.root), "env": {"PATH": "/usr/bin:/bin"}}
    assert ask(live, "fm_harness_pid_alive", dead.pid, **alone).status == 0
    assert ask(live, "fm_session_lock_owned_by_self", world.home, **alone).status != 0


@pytest.mark.parametrize(
    "path, name",
    [("/u/claude/versions/2.1.1", "claude"), ("cline", "cline"), ("/u/.claude/x", ""), ("/pipe", ""), ("", "")],
)
def test_a_path_names_an_agent_only_by_a_whole_component(world, path, name):
    answer = ask(world.terminal, "fm_harness_path_name", path)
    assert (answer.status, answer.out) == (int(not name), name)


def test_the_nudge_uses_firstmates_envelope_and_is_quiet_without_a_state_directory(world, state):
    nudge = shutil.copy(NUDGE, world.home / "bin")
    assert world.claude().run(nudge).silent
    state.mkdir()
    envelope = 'FM_LEGACY_SESSIONSTART=words\nfm_operational_input_encode() { printf -v "$3" \'<%s:%s>\' "$1" "$2"; }\n'
    Path(world.home, "bin/fm-operational-input.sh").write_text(envelope)
    assert world.claude().run(nudge).out == "<session-start:words>\n"
