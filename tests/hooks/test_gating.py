"""The gate as a session meets it, through the pre-tool hook. tests/gate has the judgement of single commands."""

import json
import shlex
from functools import partial
from pathlib import Path

import click
import pytest

from fmlock.cli.main import COMMANDS, cli
from fmlock.gate.rules import program_rules
from tests.hooks.refusals import refusals
from tests.support.commands import git, make_repository
from tests.support.imports import imported


@pytest.fixture
def owner(world):
    make_repository(world)
    return world.owner()


@pytest.fixture
def reader(world, owner):
    session = world.claude()
    session.begin()
    return session


@pytest.fixture
def newcomer(world):
    """A session in a free home that is taken at the first write."""
    make_repository(world)
    world.settings('acquire = "first-write"\n[gate]\ndeny = ["git push", "cat secret"]\nallow = ["make lint"]\n')
    session = world.claude()
    assert "first write" in session.begin().context
    return session


def answers(session, commands):
    """A pass must be silence: "allow" would switch the user's own permission rules off."""
    replies = {command: session.bash(command) for command in commands}
    return {command: "pass" if reply.silent else reply.decision for command, reply in replies.items()}


def assert_answers(session, expected):
    assert answers(session, expected) == expected


def test_a_reader_gets_three_answers_and_the_owner_none(world, owner, reader):
    expected = {"git log | head": "pass", "git diff > ../x.patch": "pass", "git checkout -b x": "deny", "make": "ask"}
    assert_answers(reader, expected)
    assert set(answers(owner, expected).values()) == {"pass"}
    assert reader.write(world.root / "outside.txt").silent


def test_a_denial_says_why_and_who_and_each_way_forward_runs_as_typed(world, owner, reader):
    (world.home / "src").mkdir()
    owner.hook("prompt", prompt="go")
    for folder, denied in (world.home, reader.write), (world.home / "src", partial(reader.bash, "rm a")):
        why, who, *ways = denied(cwd=str(folder)).reason.splitlines()
        assert "this session is read-only" in why and who.startswith(f"Owner: claude (pid {owner.pid}), working for ")
        worktree, queue, takeover = (way.partition(": ")[2] for way in ways)
        for command in worktree, queue:
            assert reader.bash(command, cwd=str(folder)).silent
            assert reader.run("sh", "-c", command, cwd=folder).status == 0
        (made,) = world.home.with_name("project.worktrees").iterdir()
        assert reader.write(made / "file").silent and (made / ".git").exists() and takeover == "fmlock takeover"
        assert reader.fmlock("release").out.startswith("left the queue")
    assert_answers(
        reader, {"fmlock acquire --wait 5": "pass", "git worktree add ../w": "pass", "fmlock note hi": "pass"}
    )
    assert "now owns" in reader.hook("prompt", prompt=takeover).notice and reader.write().silent


def test_a_reader_cannot_change_the_state(world, reader):
    for path in ".fmlock/state/.lock", ".fmlock/config.toml":
        assert "fmlock's own state" in reader.write(path).reason
    world.settings('[gate]\nallow = ["rm"]')
    changes = ["rm .fmlock/state/.lock", "echo 1 > .fmlock/state/.lock", "fmlock exec -- rm -r .fmlock"]
    assert set(answers(reader, changes).values()) == {"deny"}


def test_a_person_s_commands_always_ask(world, owner, reader):
    world.settings('[gate]\nallow = ["fmlock", "fmlock *"]')
    commands = ["fmlock takeover --yes", "fmlock release --force -y", "fmlock trust --yes"]
    assert set(answers(reader, commands).values()) == {"ask"}
    owner.kill()
    assert set(answers(reader, commands).values()) == {"ask"} and not reader.owns


def test_settings_allow_and_deny_for_readers_only(world, owner, reader):
    world.settings('[gate]\nallow = ["pytest", "git fetch"]\ndeny = ["git fetch", "cat secret*"]')
    expected = {"pytest -q": "pass", "pytest > out": "deny", "git fetch": "deny", "cat secret.txt": "deny"}
    assert_answers(reader, expected)
    assert set(answers(owner, expected).values()) == {"pass"}


@pytest.mark.parametrize("place", ["../linked", ".worktrees/linked"])
def test_a_linked_worktree_is_free_and_the_home_is_not_from_there(world, reader, place):
    git(world, "worktree", "add", "-q", place)
    linked = (world.home / place).resolve()
    assert reader.write(linked / "new.txt").silent
    assert reader.bash("git commit -am wip").decision == "deny"

    def from_there(command):
        payload = {"session_id": reader.session, "cwd": str(linked), "tool_name": "Bash"}
        return reader.hook("pre-tool", stdin=json.dumps({**payload, "tool_input": {"command": command}}))

    assert from_there("git commit -am wip").silent
    assert from_there(f"git -C {world.home} reset --hard").decision == "deny"
    assert from_there(f"fmlock exec -- touch {world.home}/x").decision == "deny"


def test_with_an_unreadable_lock_reads_pass_and_writes_do_not(world, owner):
    Path(world.state.lock).unlink()
    Path(world.state.lock).mkdir()
    assert_answers(owner, {"git log": "pass", "fmlock doctor": "pass", "git stash": "deny", "fmlock takeover": "ask"})


@pytest.mark.parametrize("act", [lambda s: s.write(), lambda s: s.bash("git stash"), lambda s: s.bash("make")])
def test_the_first_write_takes_the_home_so_a_reviewer_locks_nobody_out(world, newcomer, act):
    newcomer.hook("prompt", prompt="review this")
    assert_answers(newcomer, {"git log": "pass", "touch ../notes": "pass", "make lint": "pass"})
    worker = world.claude()
    worker.begin()
    assert world.lock_pid is None
    taken = act(worker)
    assert not taken.decision and "this session owns" in taken.context and world.lock_pid == worker.pid
    assert newcomer.write().decision == "deny"


@pytest.mark.real
def test_of_two_first_writes_at_once_one_is_denied(world, newcomer):
    edit = {"tool_name": "Write", "tool_input": {"file_path": str(world.home / "a")}}
    calls = {each.pid: each.start_hook("pre-tool", **edit) for each in (newcomer, world.claude(), world.claude())}
    decisions = {pid: call.result().decision for pid, call in calls.items()}
    assert decisions.pop(world.lock_pid) == "" and set(decisions.values()) == {"deny"}


def test_what_owning_would_not_excuse_takes_nothing(world, newcomer):
    commands = ["git push", "cat secret", "touch a && git push", "rm -r .fmlock", "touch a; fmlock trust"]
    assert set(answers(newcomer, commands).values()) == {"deny"}
    assert "next prompt" not in newcomer.bash("git push").reason
    assert world.journal() == []


@pytest.mark.real
def test_only_a_reader_s_shell_command_loads_the_parser(world, owner, reader):
    def loads_parser(session, tool, **arguments):
        imports = imported(session, "hook", "pre-tool", tool_name=tool, tool_input=arguments)
        assert "fmlock.fastpath" in imports
        return "tree_sitter" in imports

    assert loads_parser(reader, "Bash", command="git status | head")
    assert not loads_parser(owner, "Write", file_path="a")
    assert not loads_parser(owner, "Bash", command="git status | head")
    assert not loads_parser(reader, "Write", file_path="a")


def real_command(verb):
    return cli.get_command(click.Context(cli), verb)


def test_the_rules_know_the_real_verbs():
    judged_apart = {"init", "uninstall", "hook", "mcp", "saved"}
    assert {*program_rules.FMLOCK_GUARDED.split(), *program_rules.FMLOCK_FOR_PERSON, *judged_apart} == set(COMMANDS)


@pytest.mark.parametrize(
    ("rule", "commands"),
    [
        (program_rules.FMLOCK_OPTIONS, [None]),
        (program_rules.FMLOCK_WRAPPER, ["exec", "run"]),
        (program_rules.FMLOCK_INIT, ["init"]),
    ],
)
def test_the_rules_know_which_real_options_take_a_value(rule, commands):
    parameters = [each for verb in commands for each in (real_command(verb) if verb else cli).params]
    valued = {name for each in parameters if isinstance(each, click.Option) and not each.is_flag for name in each.opts}
    assert valued == set(rule.valued.split())


def test_fmlock_s_wrappers_are_read_as_the_real_ones_read_them(world, reader):
    expected = {
        "fmlock exec --name b git checkout -- ls": "deny",
        "fmlock exec --name b git log -- README.md": "pass",
        "fmlock exec --wait 5 git commit --name x": "pass",
        "fmlock exec --home ../other -- git stash": "deny",
        "fmlock --state-dir /tmp/s exec git stash": "deny",
        "fmlock exec --home . -- git stash": "pass",
        "fmlock init ../other --agent claude": "pass",
        "fmlock init --dry-run": "pass",
        "fmlock init --uninstall": "deny",
        "fmlock takeover -h": "pass",
    }
    assert_answers(reader, expected)


@pytest.mark.real
def test_what_passes_because_it_guards_itself_does(world, owner, reader):
    owner.fmlock("run", "--name", "build", "--", "sleep", "600")
    changes = [
        "run -- touch x",
        "exec -- touch x",
        "watch --file x",
        "tasks cancel build",
        "away on",
        "release",
        "acquire",
    ]
    for line in changes:
        assert reader.bash(f"fmlock {line}").silent
        refused = reader.fmlock(*shlex.split(line))
        assert refused.status == 1 and f"pid {owner.pid}" in refused.err
    status = world.status()
    assert (status["tasks_in_flight"], status["away"]) == (1, False)
    assert owner.owns and not (world.home / "x").exists()


@pytest.mark.real
def test_a_reader_s_startup_run_does_not_mutate(world, reader):
    steps = '[[startup]]\ncommand = "touch local"\n[[network]]\ncommand = "touch fetched"\nmutates = true\n'
    world.settings(steps)
    assert reader.bash("fmlock startup run").silent
    reader.fmlock("startup", "run")
    reader.fmlock("startup", "wait")
    assert not (world.home / "local").exists() and not (world.home / "fetched").exists()


@pytest.mark.real
def test_run_takes_a_free_home(world, newcomer):
    assert newcomer.bash("fmlock run -- true").decision == ""
    assert newcomer.fmlock("run", "--", "true").status == 0 and newcomer.owns


def test_under_first_write_a_task_runs_only_after_startup(world):
    world.settings('acquire = "first-write"\n[[startup]]\ncommand = "echo prepared"')
    session = world.claude()
    session.begin()
    assert "| prepared" in session.bash("fmlock run -- make test").context and world.lock_pid == session.pid


@pytest.mark.real
def test_every_kind_of_refusal_is_a_few_short_lines(world):
    """At 3.2 characters a token: docs/verification/gate.md has the count by real tokenizers."""
    for text in refusals(world):
        assert 2 <= len(text.splitlines()) <= 5 and len(text) < 3.2 * 78, text


def test_however_long_the_reason_a_refusal_says_how_to_take_over(world, owner, reader):
    denied = reader.write("long/" * 30 + "name", env={"PATH": "/usr/bin"})
    assert denied.reason.endswith("type here: fmlock takeover") and "note" not in denied.reason
