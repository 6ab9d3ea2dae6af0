"""Which session a server's write belongs to, and the pre-tool hook's check of that answer."""

import json

import pytest

import fmlock
from fmlock.testing import FakeMachine
from tests.support.fake_agents import clear, home_of, hook, put, server, started, state_of

NOTE = "mcp__fmlock__note"


@pytest.fixture
def machine():
    return FakeMachine()


def answer(project):
    session = project.current_session()
    return session.id, session.source


def refusal(machine, project):
    before = state_of(machine)
    with pytest.raises(fmlock.Unresolved) as raised:
        project.current_session()
    assert state_of(machine) == before
    return raised.value


def edit_record(machine, agent, **changes):
    home = home_of(machine)
    path = home.state.host(agent.pid)
    put(machine, path, json.loads(home.files.read(path, 9999)) | changes)


def claude_records(machine, agent, session, *, skew=0):
    start = home_of(machine).system.processes.ref(agent.pid).start + skew
    put(machine, f"/home/user/.claude/sessions/{agent.pid}.json", {"sessionId": session, "procStart": str(start)})


def pre_tool(machine, agent, tool=NOTE, **arguments):
    before = state_of(machine)
    reply = hook(agent, "pre-tool", tool_name=tool, tool_input=arguments)
    assert state_of(machine) == before, "pre-tool never publishes"
    return reply.deny


def test_an_explicit_id_is_used_as_given_even_with_a_corrupt_binding(machine):
    agent = started(machine, "a")
    put(machine, home_of(machine).state.host(agent.pid), b"")
    assert server(agent).current_session("other") == fmlock.Session("other", "", 0, "explicit")


@pytest.mark.parametrize("text", ["", "a b", "../a", "a\n", "é", "a" * 129])
def test_an_explicit_id_must_be_one(machine, text):
    with pytest.raises(fmlock.Misuse, match="is no session id"):
        server(started(machine, "a")).current_session(text)


def test_a_server_that_starts_before_its_session_follows_each_new_id(machine):
    agent = machine.session("claude", "never-seen-by-a-hook")
    project = server(agent)
    for session in "a", "b", "a":
        clear(agent, session)
        assert project.current_session() == fmlock.Session(session, "claude", agent.pid, "binding")


@pytest.mark.parametrize("adjacent", [False, True])
def test_a_nested_sessions_server_never_resolves_to_the_outer_session(machine, adjacent):
    outer = started(machine, "outer")
    inner = machine.session("claude", "inner", parent=outer if adjacent else outer.spawn("bash"))
    project = server(inner, inherited_pid=outer.pid)
    assert refusal(machine, project).reason == "unbound"
    hook(inner, "session-start")
    assert answer(project) == ("inner", "binding")


def test_another_agent_below_claude_is_not_claudes_session(machine):
    outer = started(machine, "outer")
    assert refusal(machine, server(outer.spawn("sh").spawn("codex"), outer.pid)).reason == "unbound"


def test_a_background_session_is_its_own_host_and_not_its_launcher(machine):
    launcher = started(machine, "launcher")
    spare = launcher.spawn("claude", "daemon", "run").spawn("claude bg-pty-host").spawn("claude bg-spare")
    spare.environ |= {"CLAUDE_PID": str(spare.pid), "CLAUDE_CODE_SESSION_ID": "background"}
    projects = server(spare), server(spare, launcher.pid)
    assert [refusal(machine, project).reason for project in projects] == ["unbound"] * 2
    assert not any(project.check() for project in projects)
    hook(spare, "session-start")
    assert [answer(project) for project in projects] == [("background", "binding")] * 2


def test_the_only_other_session_is_listed_and_never_chosen(machine):
    other = started(machine, "other")
    error = refusal(machine, server(machine.session("claude", "mine")))
    assert [(each.id, each.pid) for each in error.candidates] == [("other", other.pid)]
    assert f"other (claude, pid {other.pid})" in str(error)


def test_a_record_of_an_earlier_process_with_this_pid_is_no_binding(machine):
    earlier = started(machine, "earlier")
    earlier.kill()
    error = refusal(machine, server(machine.session("claude", "mine", pid=earlier.pid)))
    assert (error.reason, error.pid, error.candidates) == ("unbound", earlier.pid, ())


def test_a_record_from_a_container_with_the_same_pid_is_no_binding(machine):
    started(machine, "contained", parent=machine.container(), pid=700)
    assert refusal(machine, server(machine.session("claude", "mine", pid=700))).reason == "unbound"


@pytest.mark.parametrize(
    "damage",
    [b"", b"{", b"[]", b"\0" * 99, b" " * 70_000, {"format": 2}, {"session": None}, {"session": "a\nb"}],
    ids=lambda each: str(each)[:20],
)
def test_a_corrupt_binding_is_an_error_even_for_the_sole_owner_until_the_next_start(machine, damage):
    agent = started(machine, "a")
    if isinstance(damage, dict):
        edit_record(machine, agent, **damage)
    else:
        put(machine, home_of(machine).state.host(agent.pid), damage)
    assert refusal(machine, server(agent)).reason == "corrupt"
    assert "corrupt" in pre_tool(machine, agent)
    hook(agent, "session-start", source="compact")
    assert answer(server(agent)) == ("a", "binding")


@pytest.mark.parametrize(("changes", "reason"), [({"project": "/"}, "foreign-project"), ({"session": ""}, "unknown")])
def test_a_binding_that_names_no_session_of_this_project_does_not_fall_back(machine, changes, reason):
    started(machine, "owner")
    agent = started(machine, "reader")
    edit_record(machine, agent, **changes)
    assert refusal(machine, server(agent)).reason == reason


def test_an_ended_session_with_no_continuation_is_an_error(machine):
    agent = started(machine, "a")
    clear(agent, "b", start=False)
    error = refusal(machine, server(agent))
    assert error.reason == "ended" and "session a " in error.fact


@pytest.mark.parametrize("end", [True, False])
def test_the_lock_rekeyed_at_a_prompt_shows_the_continuation(machine, end):
    agent = started(machine, "a")
    project = server(agent)
    clear(agent, "b", end=end, start=False)
    hook(agent, "prompt", prompt="go")
    assert answer(project) == ("b", "continuation")
    assert answer(server(machine.spawn())) == ("b", "sole")
    assert not pre_tool(machine, agent)
    clear(agent, "c", start=False)
    assert "session a" in pre_tool(machine, agent), "b has ended, so it continues nothing"


def test_a_lock_that_lags_behind_the_binding_is_no_continuation(machine):
    agent = started(machine, "a")
    project, seen = server(agent), []

    def look(process, *_):
        if process.argv == ("sh",):  # the hook, at each of its steps
            seen.append(project.current_session().id)

    machine.on_step = look
    clear(agent, "b", end=False)
    assert seen == sorted(seen) and set(seen) == {"a", "b"}
    machine.on_step = None
    # A background script of the earlier conversation can put its old id back into the lock.
    hook(agent, "prompt", prompt="go", session_id="a")
    assert answer(project) == ("b", "binding")


def test_claudes_own_record_shows_a_readers_continuation_only_with_the_right_start_token(machine):
    started(machine, "owner")
    agent = started(machine, "a")
    clear(agent, "b", start=False)
    claude_records(machine, agent, "b", skew=-1)
    assert refusal(machine, server(agent)).reason == "ended"
    claude_records(machine, agent, "b")
    assert answer(server(agent)) == ("b", "continuation")


def test_without_a_binding_the_host_that_holds_the_lock_is_its_session(machine):
    agent = machine.session("claude", "a")
    hook(agent, "prompt", prompt="go")
    started(machine, "reader")
    assert answer(server(agent)) == ("a", "sole")


def test_with_no_agent_in_sight_it_is_the_sole_live_session_or_an_error(machine):
    project = server(machine.container())
    outside = server(machine.spawn())
    assert refusal(machine, outside).reason == "none"
    first = started(machine, "a")
    assert answer(project) == answer(outside) == ("a", "sole")
    second, ended, crashed = (started(machine, name) for name in ("b", "ended", "crashed"))
    hook(ended, "session-end", reason="other")
    crashed.kill()
    error = refusal(machine, outside)
    assert (error.reason, [each.id for each in error.candidates]) == ("several", ["a", "b"])
    put(machine, home_of(machine).state.host(second.pid), b"{")
    assert refusal(machine, outside).reason == "corrupt"
    second.kill()
    assert outside.current_session().pid == first.pid


def test_a_shared_server_is_resolved_only_by_the_id_in_the_request(machine):
    daemon = machine.spawn("codex", "app-server")
    hook(daemon, "session-start", "--agent", "codex", session_id="a")
    project = server(daemon)
    for meta in None, {}, {"sessionId": 7}, {"sessionId": "a b"}:
        assert refusal(machine, project.for_request(meta)).reason == "shared"
    assert answer(project.for_request({"sessionId": "b"})) == ("b", "harness")
    assert [project.for_request({"sessionId": each}).check() for each in "ab"] == [True, False]


def test_claude_names_no_session_in_a_request_so_none_is_believed(machine):
    assert answer(server(started(machine, "a")).for_request({"sessionId": "b", "": "b"})) == ("a", "binding")


@pytest.mark.parametrize("tool", [NOTE, "mcp__fmlock__watch", "mcp__plugin_my_kit_fmlock__note"])
@pytest.mark.parametrize("end", [True, False])
def test_pre_tool_denies_a_write_that_would_go_astray(machine, tool, end):
    agent = started(machine, "old")
    assert not pre_tool(machine, agent, tool)
    clear(agent, "new", end=end, start=False)
    denial = pre_tool(machine, agent, tool)
    assert "this is session new" in denial and "session old" in denial and "/compact" in denial
    assert ('session_id="new"' in denial) == tool.endswith("note")
    hook(agent, "session-start", source="compact")
    assert not pre_tool(machine, agent, tool)


def test_pre_tool_lets_reads_and_a_note_that_names_its_session_through(machine):
    agent = machine.session("claude", "unrecorded")
    started(machine, "other")
    assert pre_tool(machine, agent, session_id="")
    assert not pre_tool(machine, agent, session_id="unrecorded")
    assert not pre_tool(machine, agent, "mcp__fmlock__status")
    assert not pre_tool(machine, agent, "mcp__not_fmlock__note")


@pytest.mark.parametrize("pattern", ["mcp__diary__add", "mcp__diary__*", "mcp__diary"])
def test_the_setting_extends_the_check_to_other_servers(machine, pattern):
    put(machine, "/project/.fmlock/config.toml", f'[mcp]\nguarded_tools = ["{pattern}"]\n'.encode())
    agent = started(machine, "old")
    assert not pre_tool(machine, agent, "mcp__diary__add")
    clear(agent, "new", end=False, start=False)
    assert pre_tool(machine, agent, "mcp__diary__add", session_id="new")
    assert not pre_tool(machine, agent, "mcp__diary2__add")


def test_a_detached_server_gets_the_sole_session_only_if_that_started_it(machine):
    agent = started(machine, "a")
    wrapper = agent.spawn("setsid")
    project = server(wrapper)
    wrapper.kill()
    clear(agent, "b")
    assert answer(project) == ("b", "sole")
    agent.kill()
    started(machine, "stranger")
    assert refusal(machine, project).reason == "unbound"
