"""Who is calling, in real process trees and on both process tables."""

import json
import sys
from pathlib import Path

import pytest

from tests.lock.conftest import background, declaring
from tests.support import QUOTED_FMLOCK, slow_cases

UNIDENTIFIED = "cannot establish this session's lock identity"


@pytest.fixture(params=["proc", *slow_cases("psutil")])
def table(request):
    return request.param


def test_two_sessions_through_one_pool_are_told_apart(world, pool):
    first, second = world.claude(), world.claude()
    assert pool.fmlock("acquire", env=declaring(first)).status == 0
    assert pool.fmlock("acquire", env=declaring(second)).status == 1
    assert pool.fmlock("check", env=declaring(second)).status == 1
    assert pool.fmlock("check", env=declaring(first)).status == 0
    assert first.owns and not second.owns


def test_one_id_declared_by_two_processes_through_one_pool_has_one_owner(world, pool):
    first, second = world.claude(session="same"), world.claude(session="same")
    assert pool.fmlock("acquire", env=declaring(first)).status == 0
    assert pool.fmlock("acquire", env=declaring(second)).status == 1


def test_the_owner_is_still_the_owner_through_a_pool(world, pool):
    owner, other = world.owner(), world.claude()
    assert pool.fmlock("acquire", env=declaring(owner)).status == 0
    assert pool.write(env=declaring(owner), session_id=owner.session).silent
    assert pool.write(env=declaring(other), session_id=other.session).decision == "deny"
    assert pool.hook("session-end", env=declaring(owner), session_id=owner.session, reason="other").silent
    assert world.lock_pid == owner.pid


def test_a_binding_made_through_a_pool_lives_as_long_as_the_declared_process(world, pool):
    declared, newcomer = world.claude(), world.claude()
    assert pool.fmlock("acquire", env=declaring(declared)).status == 0
    pool.host.kill()
    assert newcomer.fmlock("acquire").status == 1
    declared.kill()
    assert newcomer.fmlock("acquire").status == 0


def test_a_nested_session_that_inherits_pid_and_id_is_no_pool(world):
    owner = world.owner()
    nested = owner.child("shell").child("claude")
    assert nested.fmlock("acquire").status == 1
    assert world.lock_pid == owner.pid


def test_a_background_session_outlives_its_daemon_and_its_launcher_is_refused(world):
    launcher = world.claude()
    session = background(world, above=launcher)
    assert session.fmlock("acquire").status == 0
    assert session.fmlock("whoami", "--json").json["outermost_pid"] == launcher.pid
    session.daemon.kill()
    assert world.lock_pid == session.pid and session.owns
    refused = launcher.fmlock("acquire")
    assert refused.status == 1 and f"pid {session.pid}" in refused.err


@pytest.mark.parametrize("declare_daemon", [False, True])
def test_the_shared_daemon_is_never_recorded(world, declare_daemon):
    session = background(world)
    refused = session.fmlock("acquire", env={"CLAUDE_PID": session.daemon.pid if declare_daemon else None})
    assert refused.status == 3 and UNIDENTIFIED in refused.err
    assert not Path(world.state.root).exists()


@pytest.mark.parametrize("claim", [None, "", "abc", "-1", "0", "1e3", " 7", "٣", "9" * 30, "dead", "stranger"])
def test_a_declared_pid_that_cannot_be_trusted_gives_the_outermost(world, claim):
    outer = world.agent("claude")
    inner, stranger = outer.claude(), world.claude()
    if claim == "dead":
        stranger.kill()
    declared = stranger.pid if claim in ("dead", "stranger") else claim
    assert inner.fmlock("acquire", env={"CLAUDE_PID": declared}).status == 0
    assert world.lock_pid == outer.pid


def test_a_declared_pid_in_the_run_is_the_anchor(world):
    inner = world.agent("claude").claude()
    assert inner.fmlock("acquire").status == 0
    assert world.lock_pid == inner.pid


def test_an_ancestor_beyond_a_gap_is_not_in_the_run(world):
    outer = world.claude()
    inner = outer.child("shell").claude()
    assert inner.fmlock("acquire", env={"CLAUDE_PID": outer.pid}).status == 0
    assert world.lock_pid == inner.pid


@pytest.mark.real
def test_the_harness_is_found_however_deep(world):
    session = world.claude()
    script = world.root / "descend"
    script.write_text(f'if [ "$1" = 0 ]; then {QUOTED_FMLOCK} acquire; else sh {script} $(($1 - 1)); fi; exit $?')
    assert session.run("sh", script, 40).status == 0
    assert world.lock_pid == session.pid


@pytest.mark.parametrize("session", [None, "", "two words", "a\nb", "../x", "x" * 500])
def test_claude_without_a_usable_id_fails_closed_even_on_its_own_legacy_lock(world, session):
    claude = world.claude()
    Path(world.state.root).mkdir()
    Path(world.state.lock).write_text(f"{claude.pid}\n")
    before = world.files()
    for verb in ("acquire", "check", "release"):
        refused = claude.fmlock(verb, env={"CLAUDE_CODE_SESSION_ID": session})
        assert refused.status == 3 and UNIDENTIFIED in refused.err
    assert world.files() == before


def test_a_hook_takes_the_id_from_its_payload_and_else_from_the_environment(world):
    session = world.claude(session="from-environment")
    session.begin(session_id="from-payload")
    assert world.status()["owner"]["session"] == "from-payload"
    session.begin(session_id=None)
    assert world.status()["owner"]["session"] == "from-environment"


def test_clear_rekeys_the_owner_and_keeps_its_tenure(world):
    owner = world.owner()
    old = owner.session
    assert owner.hook("session-end", reason="clear").silent
    assert world.lock_pid == owner.pid
    owner.use_session("cleared")
    owner.begin("clear")
    assert Path(world.state.sidecar).read_text() == f"format=1\nkind=claude\npid={owner.pid}\nsession=cleared\n"
    # A long-lived process still carries the old id. It may act, and must not put that id back.
    assert owner.fmlock("check", env={"CLAUDE_CODE_SESSION_ID": old}).status == 0
    assert owner.write(session_id=old).silent
    assert world.status()["owner"]["session"] == "cleared"
    assert [(entry["event"], entry["generation"]) for entry in world.journal()] == [("acquired", 1), ("re-keyed", 1)]


def test_an_unproven_anchor_is_not_rekeyed(world):
    inner = world.agent("claude").claude()
    assert inner.fmlock("acquire", env={"CLAUDE_PID": None}).status == 0
    assert inner.fmlock("acquire", env={"CLAUDE_PID": None, "CLAUDE_CODE_SESSION_ID": "sibling"}).status == 1


@pytest.mark.parametrize("adjacent", [False, True])
def test_a_nested_sessions_clear_and_end_change_nothing(world, adjacent):
    owner = world.owner()
    nested = (owner if adjacent else owner.child("shell")).claude("-p")
    record = Path(world.state.binding).read_bytes()
    assert "read-only" in nested.begin("clear").context
    assert nested.hook("session-end", reason="other").silent
    assert Path(world.state.binding).read_bytes() == record
    assert owner.owns and not nested.owns


def test_a_second_resume_of_the_owners_id_neither_owns_nor_releases(world):
    owner = world.owner()
    twin = world.claude(session=owner.session)
    assert "read-only" in twin.begin("resume").context
    assert twin.write().decision == "deny"
    assert twin.hook("session-end", reason="other").silent
    assert world.lock_pid == owner.pid and owner.owns


def test_codex_below_claude_is_codex_whatever_it_inherits(world):
    owner = world.owner()
    codex = owner.child("shell").child("codex")
    shell = codex.child("shell")
    found = shell.fmlock("whoami", "--json").json
    assert (found["harness"], found["anchor_pid"], found["session"]) == ("codex", codex.pid, "")
    assert shell.fmlock("check").status == 1


def test_the_inner_pi_is_the_session(world):
    inner = world.agent("pi-signed").child("pi")
    assert inner.fmlock("acquire").status == 0
    assert Path(world.state.lock).read_text() == f"{inner.pid}\n"
    assert Path(world.state.sidecar).read_text() == f"format=1\nkind=ancestry\npid={inner.pid}\nsession={inner.pid}\n"


@pytest.mark.real
@pytest.mark.parametrize("name", ["2.1.358", "claude.exe", "Claude"])
def test_claude_is_recognised_under_its_other_names(world, name):
    session = world.claude(name=name)
    assert session.fmlock("acquire").status == 0
    assert (world.lock_pid, world.status()["owner"]["harness"]) == (session.pid, "claude")


@pytest.mark.real
def test_a_lock_naming_python_with_claude_in_its_arguments_is_stale(world):
    bystander = world.terminal.start(sys.executable, "-c", "import time; time.sleep(600)", "claude")
    Path(world.state.root).mkdir()
    Path(world.state.lock).write_text(f"{bystander.pid}\n")
    session = world.claude()
    assert session.fmlock("acquire").status == 0
    assert world.lock_pid == session.pid


def test_variables_alone_make_no_session(world):
    owner = world.owner()
    assert world.terminal.fmlock("check", env=declaring(owner)).status == 3


def moved_from(world, session, old):
    job = world.root / f"job-{session.pid}"
    job.mkdir()
    (job / "state.json").write_text(json.dumps({"movedFromSessionId": old}))
    session.env["CLAUDE_JOB_DIR"] = job


def test_a_conversation_moved_to_the_background_keeps_the_home(world):
    viewer = world.owner()
    fork = background(world, above=viewer)
    moved_from(world, fork, viewer.session)
    assert fork.fmlock("acquire").status == 1  # only at its own start
    assert "this session owns" in fork.begin("fork").context
    assert world.lock_pid == fork.pid and world.status()["owner"]["generation"] == 2
    assert "moved to the background" in viewer.write().reason
    viewer.hook("session-end", reason="other")
    assert fork.owns


def test_a_respawned_background_session_takes_over_its_own_id(world):
    old = world.owner()
    respawned = background(world, session=old.session)
    assert "read-only" in respawned.begin("compact").context
    assert "this session owns" in respawned.begin("resume").context
    assert not old.owns


def test_neither_a_fork_of_another_nor_an_agent_nested_in_the_background_inherits(world):
    owner = world.owner()
    fork = background(world)
    moved_from(world, fork, "someone-else")
    assert "read-only" in fork.begin("fork").context
    nested = fork.claude(session=owner.session)
    moved_from(world, nested, owner.session)
    assert "read-only" in nested.begin("fork").context
    assert world.lock_pid == owner.pid


@pytest.mark.parametrize("registered", [True, False])
def test_a_spare_session_takes_the_home_only_at_its_first_prompt(world, registered):
    spare = background(world)
    if registered:
        entry = world.user / f".claude/sessions/{spare.pid}.json"
        entry.parent.mkdir(parents=True)
        entry.write_text('{"spare": true, "kind": "bg"}')
    assert spare.begin(agent_type="claude").silent
    assert world.lock_pid is None
    assert "this session owns" in spare.hook("prompt", prompt="work").context
    assert world.lock_pid == spare.pid


def test_a_hidden_harness_can_check_and_never_acquire(world):
    owner, other = world.claude(), world.claude()

    def sandboxed(verb, session, **changes):
        return world.terminal.fmlock(verb, env={**declaring(session), "SANDBOX_RUNTIME": "1", **changes})

    for verb in ("acquire", "check"):
        refused = sandboxed(verb, owner)
        assert refused.status == 3 and UNIDENTIFIED in refused.err and "owned by" not in refused.err
    assert "nobody owns" in sandboxed("check", owner).err
    owner.begin()
    assert sandboxed("check", owner).status == 0
    assert sandboxed("check", other).status == 1
    assert sandboxed("check", owner, CLAUDE_PID=other.pid).status == 1
    assert sandboxed("acquire", owner).status == 3
    assert sandboxed("release", owner).status == 3


def test_whoami_draws_the_tree_and_says_why(world):
    launcher = world.claude()
    session = background(world, above=launcher)
    shell = session.child("shell")
    lines = shell.fmlock("whoami").out.splitlines()
    line = {
        each.pid: next(text for text in lines if f"`- {each.pid} " in text)
        for each in (shell, session, session.daemon, launcher)
    }
    assert f"session {session.session}, pid {session.pid}" in lines[0]
    assert line[shell.pid].endswith("not an agent")
    assert line[session.pid].endswith("chosen: CLAUDE_PID names it, and it is in the run")
    assert line[session.daemon.pid].endswith("only its daemon")
    assert line[launcher.pid].index("`-") < line[session.pid].index("`-")
    assert world.terminal.fmlock("whoami").status == 3
