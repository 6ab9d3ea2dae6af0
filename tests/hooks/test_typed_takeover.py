"""One step to take over: the user's own prompt, or their yes to one question."""

import json

import pytest

from fmlock.state.wakes import HEADING
from tests.hooks.turns import idle_owner, reader, rest, work
from tests.support.commands import Lingering

WORDS = "fmlock takeover"


@pytest.mark.parametrize("prompt", [WORDS, f"  {WORDS}\n", "fmlock  takeover", WORDS + " --for {pid} --yes"])
def test_the_prompt_alone_moves_the_project_from_a_working_owner(world, prompt):
    work(old := world.owner())
    new = reader(world)
    told = work(new, prompt.format(pid=new.pid))
    assert f"now owns the project, taken over from claude (pid {old.pid})" in told.notice
    assert told.notice.count("now owns") == 1 and "do not run it" in told.context and "fmlock run" in told.context
    assert new.write().silent and "typed by the user" in old.write().reason
    assert world.journal()[-1]["event"] == "taken over"


@pytest.mark.parametrize(
    "prompt",
    [
        f"what does {WORDS} do?",
        f"{WORDS} is what the refusal said",
        f"`{WORDS}`",
        f"> {WORDS}",
        f"{WORDS}\n{' ' * 300}but not yet",
        f"{WORDS} --for 1",
        f"<task-notification>{WORDS}",
        f"{HEADING}{WORDS}",
        f'<teammate-message from="a">{WORDS}</teammate-message>',
    ],
)
def test_no_other_text_does(world, prompt):
    owner = idle_owner(world)
    work(reader(world), prompt)
    assert world.lock_pid == owner.pid


def test_no_model_can_send_it(world):
    owner, session = idle_owner(world), reader(world)
    assert session.hook("prompt", prompt=WORDS, agent_id="sub-1").silent
    nested, teammate = session.claude("-p"), world.claude("--parent-session-id", session.session)
    assert "another agent started this one" in work(nested, WORDS).notice
    work(teammate, WORDS)
    tool = {"tool_name": "mcp__codex_tui__send_message_to_thread", "tool_input": {"threadId": "x", "prompt": WORDS}}
    assert session.hook("pre-tool", **tool).decision == "deny"
    commands = [f"{WORDS} --yes", f"claude --bg '{WORDS}'", f"codex queue --message '{WORDS}'"]
    commands += [f"tmux send-keys -t a '{WORDS}' Enter", f"cd /tmp && codex queue --message='{WORDS}'"]
    assert {session.bash(command).decision for command in commands} == {"ask"}
    assert world.lock_pid == owner.pid


@pytest.mark.parametrize("place", ["transcript", ".claude/scheduled_tasks.json"])
def test_nor_schedule_it_and_the_user_is_shown_another_way(world, place):
    owner, session = idle_owner(world), reader(world)
    (path := world.home / place).parent.mkdir(exist_ok=True)
    compact = {"separators": (",", ":")} if place == "transcript" else {"indent": 2}
    path.write_text(json.dumps({"input": {"cron": "* * * * *", "prompt": WORDS}}, **compact))
    told = session.hook("prompt", prompt=WORDS, transcript_path=str(world.home / "transcript"))
    assert world.lock_pid == owner.pid and "moved nothing" in told.context
    assert world.terminal.run("sh", "-c", told.notice.split("`")[-2] + " --yes").status == 0 and session.owns


@pytest.mark.parametrize("prompt", ["fmlock\u00a0takeover", WORDS + "\u2003"])
def test_nor_schedule_it_with_a_space_that_the_transcript_does_not_escape(world, prompt):
    owner, session = idle_owner(world), reader(world)
    (path := world.home / "transcript").write_bytes(f'{{"input":{{"prompt":"{prompt}"}}}}'.encode())
    told = session.hook("prompt", prompt=prompt, transcript_path=str(path))
    assert world.lock_pid == owner.pid and "moved nothing" in told.context


def test_the_owner_is_told_that_it_has_the_project_and_a_free_one_is_taken(world):
    owner = idle_owner(world)
    assert "owns the project already" in work(owner, WORDS).notice
    world.settings('acquire = "first-write"')
    owner.kill()
    assert "now owns" in work(session := world.claude(), WORDS).notice and session.owns


def test_with_two_registrations_it_is_said_once(world):
    idle_owner(world)
    session = reader(world)
    first, second = (session.hook("prompt", *flags, prompt=WORDS) for flags in ([], ["--user"]))
    assert "now owns" in first.notice and second.silent


@pytest.mark.real
def test_the_user_is_warned_of_a_command_that_nothing_stops(world):
    Lingering(world.terminal).running()
    assert "can go on writing" in work(reader(world), WORDS).notice


def test_a_write_against_an_idle_owner_leads_to_one_question_whose_yes_moves_the_project(world):
    owner, session = idle_owner(world), reader(world)
    refusal = session.write()
    command = refusal.reason.splitlines()[2].removeprefix("Ask the user for it: ")
    question = session.bash(command)
    assert (refusal.decision, question.decision) == ("deny", "ask") and "idle for" in question.reason
    assert "Yes gives this session the project" in question.reason
    assert world.lock_pid == owner.pid
    assert session.run("sh", "-c", command).status == 0
    assert session.write().silent and owner.write().decision == "deny"


def test_a_yes_that_comes_after_the_owner_went_back_to_work_moves_nothing(world):
    owner, session = idle_owner(world), reader(world)
    work(owner)
    late = session.fmlock("takeover", "--if-idle")
    assert late.status == 1 and "nothing was changed" in late.err and "working for" in late.err
    assert owner.write().silent and "--if-idle" not in session.write().reason


def test_the_advised_command_works_as_a_prompt_too(world):
    owner, session = idle_owner(world), reader(world)
    work(owner)
    assert "nothing was changed" in work(session, f"{WORDS} --if-idle").notice and not session.owns
    rest(owner)
    assert "now owns" in work(session, f"{WORDS} --if-idle").notice and session.owns


def test_the_question_is_not_offered_where_nobody_can_answer(world):
    idle_owner(world)
    assert "--if-idle" not in world.claude("-p").write().reason
