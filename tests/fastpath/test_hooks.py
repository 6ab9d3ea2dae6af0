"""Which hooks the fast path answers. That the ordinary code agrees is checked at each one: see agreement.py."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fmlock.agents import by_name
from fmlock.agents.hooks import HOOKS
from fmlock.fastpath import constants
from fmlock.fastpath.state import State
from fmlock.state import turns
from tests.fastpath import constants as source
from tests.support.commands import git, make_repository
from tests.support.fake_world import FakeWorld
from tests.support.firstmate import make_checkout
from tests.support.imports import imported

# Each agent's edit tool with its input for a path, and its shell tool.
TOOLS = {
    "claude": ("Edit", lambda path: {"file_path": path}, "Bash"),
    "codex": ("apply_patch", lambda path: {"command": f"*** Begin Patch\n*** Add File: {path}\n+x"}, "Bash"),
    "copilot": ("create", lambda path: json.dumps({"path": path}), "bash"),
    "gemini": ("replace", lambda path: {"file_path": path}, "run_shell_command"),
    "opencode": ("edit", lambda path: {"filePath": path}, "bash"),
    "pi": ("write", lambda path: {"path": path}, "bash"),
}


class Session:
    def __init__(self, world, agent="claude", folder=None, arguments=(), puppet=None, id="s1"):
        self.world, self.agent = world, agent
        self.puppet = puppet or (world.claude(*arguments) if agent == "claude" else world.agent(agent, *arguments))
        self.puppet.at(folder or world.home)
        self.id = self.puppet.session or id

    def hook(self, name, **payload):
        return self.puppet.hook(name, "--agent", self.agent, **{"session_id": self.id} | payload)

    def is_fast(self, name, **payload):
        if isinstance(self.world, FakeWorld):
            self.hook(name, **payload)
            return self.world.was_fast
        payload = {"session_id": self.id, "cwd": str(self.puppet.folder)} | payload
        env = {"CLAUDE_PROJECT_DIR": self.puppet.folder} | payload.pop("env", {})
        return "fmlock.hooks" not in imported(self.puppet, "hook", name, "--agent", self.agent, env=env, **payload)

    def prints(self, verb, **payload):
        """The command's output, if the fast path gave it."""
        adapter, stdin = by_name(self.agent), json.dumps({"session_id": self.id} | payload)
        env = {adapter.session_variable or "UNUSED": adapter.session_value(self.puppet.pid, self.id)}
        if isinstance(self.world, FakeWorld):
            output = self.puppet.fmlock(verb, env=env, stdin=stdin).out
            return output if self.world.was_fast else None
        is_fast = "fmlock.cli" not in imported(self.puppet, verb, env=env, **json.loads(stdin))
        return self.puppet.fmlock(verb, env=env, stdin=stdin).out if is_fast else None

    def call(self, tool, given, **payload):
        fields = ("toolName", "toolArgs") if self.agent == "copilot" else ("tool_name", "tool_input")
        return self.is_fast("pre-tool", **dict(zip(fields, (tool, given), strict=True)), **payload)

    def edits(self, path="src/a.py", **payload):
        tool, given, _ = TOOLS[self.agent]
        return self.call(tool, given(str(path)), **payload)

    def runs(self, command, **payload):
        return self.call(TOOLS[self.agent][2], {"command": command}, **payload)

    def turn(self):
        """Whether each hook of an everyday turn is fast."""
        work = [self.is_fast("prompt", prompt="go"), self.edits(), self.runs("git status | head; make test")]
        return [*work, self.is_fast("turn-end"), self.is_fast("auto-arm")]

    def settled(self):
        """After its start and a first turn, which make the files that later hooks only change."""
        self.hook("session-start", source="startup")
        self.turn()
        return self


@pytest.fixture
def owner(world):
    return Session(world).settled()


@pytest.fixture
def outside(world):
    """A repository that is no project, of a user who has one that another session holds."""
    Session(world).settled()
    (folder := world.root / "elsewhere").mkdir()
    make_repository(world, folder)
    return folder


def test_the_facts_are_those_of_the_ordinary_code():
    stored = {name: value for name, value in vars(constants).items() if name.isupper() and name != "TYPE_CHECKING"}
    assert stored == source.constants(), "run `python -m tests.fastpath.constants`"


@pytest.mark.parametrize("agent", TOOLS)
def test_an_owners_turn_is_fast_and_is_marked(world, agent):
    session = Session(world, agent).settled()
    assert all(session.turn()) and world.status()["owner"]["activity"] == "idle"
    assert session.edits() and world.status()["owner"]["activity"] == "working"


@pytest.mark.parametrize("agent", TOOLS)
def test_every_hook_outside_a_project_is_fast(world, outside, agent):
    session = Session(world, agent, outside)
    assert all(session.turn()) and all(session.is_fast(hook) for hook in HOOKS if hook != "pre-tool")
    tool = {"copilot": "docs-search", "opencode": "docs_search"}.get(agent, "mcp__docs__search")
    assert session.call(tool, {"query": "what's new", "paths": ["src"]})
    assert not session.call(tool, {"paths": [str(world.home / "a")]})
    assert not session.edits(world.home / "a") and not session.runs(f"touch {world.home}/a")


@pytest.mark.real
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_it_loads_only_itself_and_the_json_scanner_also_below_a_shell(world, agent):
    session, (tool, given, _) = Session(world, agent).settled(), TOOLS[agent]
    bare = subprocess.check_output([sys.executable, "-EPS", "-c", "import sys; print(*sys.modules)"], text=True)
    for through in (), ("sh", "-c", '"$@" || exit 2', "sh"):
        call = {"session_id": session.id, "tool_name": tool, "tool_input": given("a")}
        loaded = imported(session.puppet, "hook", "pre-tool", "--agent", agent, through=through, **call)
        others = {name for name in loaded if not name.startswith("fmlock.fastpath")} - set(bare.split())
        assert others <= {"fmlock", "fmlock.launch", "_json", "gc"}


@pytest.mark.parametrize("agent", TOOLS)
def test_an_owners_check_is_fast_and_so_is_its_acquire_once_the_lock_is_pinned(world, agent):
    session = Session(world, agent).settled()
    owns = f"owner: this session owns {world.home} (pid {session.puppet.pid})\n"
    assert [session.prints(verb) for verb in ("check", "acquire", "acquire")] == [owns, None, owns]
    assert Session(world, agent).prints("check") is None


def test_the_status_line_is_fast_for_an_owner_without_work_and_outside_a_project(world, outside):
    assert Session(world, folder=outside).prints("statusline") == "" and Session(world).prints("statusline") is None
    (outside / ".fmlock").mkdir()
    owner = Session(world, folder=outside).settled()
    assert owner.prints("statusline") == "fmlock: owner\n"
    (outside / ".fmlock/state/job.meta").touch()
    assert owner.prints("statusline") is None


@pytest.mark.parametrize("way", ["init --firstmate", "FM_HOME"])
def test_a_firstmate_home_is_fast_but_not_for_a_gate_agent(world, way):
    session = Session(world, folder=(home := make_checkout(world, world.root / "firstmate")))
    if way == "FM_HOME":
        session.puppet.env["FM_HOME"] = f"{home}/"
    else:
        assert world.terminal.fmlock("init", home, "--firstmate").status == 0
    assert all(session.settled().turn()) and session.prints("check")
    session.prints("acquire")
    assert session.prints("acquire") and not session.edits(env={"NO_MISTAKES_GATE": ""})


def test_a_sub_agents_calls_are_fast_after_the_first(owner):
    assert [owner.edits(agent_id="helper") for _ in "12"] == [False, True]
    assert not owner.is_fast("turn-end", background_tasks=[]) and owner.is_fast("turn-end", background_tasks=[])


def test_a_readers_stop_is_fast_and_leaves_the_owner_working(world, owner):
    reader = Session(world).settled()
    owner.edits()
    assert reader.turn() == [False, False, False, True, True]
    assert world.status()["owner"]["activity"] == "working"


def test_the_sessions_of_one_server_are_told_apart(world):
    first = Session(world, "codex", arguments=["app-server"]).settled()
    second = Session(world, "codex", puppet=first.puppet, id="s2").settled()
    assert all(first.turn()) and second.turn() == [False, False, False, True, True]


def test_a_session_that_has_entered_a_worktree_is_fast_there(world):
    make_repository(world, world.home)
    git(world, "worktree", "add", "-q", "--detach", linked := world.root / "linked", cwd=world.home)
    session = Session(world).settled()
    session.hook("post-tool", cwd=str(linked), tool_name="EnterWorktree")
    hooks = {
        "prompt": {"prompt": "go"},
        "pre-tool": {"tool_name": "Write", "tool_input": {"file_path": "a"}},
        "turn-end": {},
    }
    answers = [session.is_fast(name, cwd=str(linked), **payload) for _ in "12" for name, payload in hooks.items()]
    assert world.holder(linked) == session.puppet.pid and all(answers[3:])
    assert not session.edits(world.home / "a", cwd=str(linked))


def test_a_worktree_is_outside_only_until_another_checkout_is_a_project(world, outside):
    git(world, "worktree", "add", "-q", "--detach", linked := world.root / "linked", cwd=outside)
    assert all(Session(world, folder=linked).turn())
    (outside / ".fmlock").mkdir()
    assert not Session(world, folder=linked).edits()


def test_a_session_in_a_submodule_owns_the_project_and_one_in_a_nested_clone_is_outside(world):
    make_repository(world, world.home)
    git(world, "clone", "-q", ".", clone := world.home / "clone", cwd=world.home)
    Session(world).settled().hook("session-end")
    outsider = Session(world, folder=clone).settled()
    assert all(outsider.turn()) and world.lock_pid is None and not outsider.edits(world.home / "a")
    outsider.hook("session-end")
    git(world, "-c", "protocol.file.allow=always", "submodule", "add", "-q", clone, "sub", cwd=world.home)
    owner = Session(world, folder=world.home / "sub").settled()
    assert owner.is_fast("prompt") and owner.edits() and owner.is_fast("turn-end")
    assert world.lock_pid == owner.puppet.pid


def test_claudes_registration_is_fast_and_leaves_no_trace_when_copilot_fires_it(world, owner):
    (trace := Path(world.state.hook_trace("turn-end"))).write_text("earlier")
    copilot, env = Session(world, puppet=world.agent("copilot")), {"COPILOT_PROJECT_DIR": world.home}
    assert copilot.is_fast("turn-end", env=env) and copilot.edits(env=env) and trace.read_text() == "earlier"
    assert not Session(world, puppet=copilot.puppet.claude()).edits(env=env)


def test_a_project_whose_folder_was_deleted_is_not_outside(world, owner):
    if not isinstance(world, FakeWorld):
        pytest.skip("a real keeper puts the folder back")
    shutil.rmtree(world.home / ".fmlock")
    assert not Session(world).edits()


def test_a_told_task_does_not_slow_the_hooks_and_a_new_word_of_it_does(world, owner):
    Path(world.state.task_meta("job")).write_text("kind=other\n")
    (status := Path(world.state.task_status("job"))).write_text("done: ok\n")
    assert "job" in owner.hook("prompt", prompt="go").context
    owner.turn()
    assert all(owner.turn())
    status.write_text("done: ok\nfailed: after all\n")
    assert "after all" in owner.hook("prompt", prompt="go").context


def turn_file(world, mark):
    return next(Path(world.state.turns).glob(f"*{mark}"))


def changed_record(path, change):
    change(record := json.loads(Path(path).read_text()))
    Path(path).write_text(json.dumps(record))


def put(folder, name):
    os.makedirs(folder, exist_ok=True)
    Path(folder, name).touch()


# Each is something that the ordinary code has to see to before an owner's edit.
UPSETS = {
    "a dead keeper": lambda world: world.end_keeper(),
    "an outdated keeper": lambda world: changed_record(world.state.keeper, lambda each: each.update(version=0)),
    "another program's lock": lambda world: Path(world.state.lock).write_text(f"{world.claude().pid}\n"),
    "a missing sidecar": lambda world: os.remove(world.state.sidecar),
    "a newer format": lambda world: changed_record(world.state.binding, lambda each: each.update(format=2)),
    "a landing": lambda world: put(world.state.landings, "1"),
    "a taker": lambda world: (idle := turn_file(world, turns.IDLE)).rename(idle.with_suffix(turns.MOVING)),
    "a reused pid": lambda world: changed_record(
        world.state.binding, lambda each: [each["current"][key].update(start=1) for key in ("anchor", "declared")]
    ),
}


@pytest.mark.parametrize("upset", UPSETS)
def test_an_owners_edit_is_left_to_the_ordinary_code_after(world, owner, upset):
    UPSETS[upset](world)
    assert not owner.edits()


def test_it_reads_the_lock_again_after_marking_the_turn(world, owner, monkeypatch):
    if not isinstance(world, FakeWorld):
        pytest.skip("changes the lock in the middle of a hook")
    rival = world.claude()
    monkeypatch.setattr(State, "resume", lambda *_: Path(world.state.lock).write_text(f"{rival.pid}\n"))
    assert not owner.edits()


def test_so_is_an_edit_in_a_copy_of_the_project(world, owner):
    copy = shutil.copytree(world.home, world.root / "copy", symlinks=True)
    assert not Session(world, folder=copy, puppet=owner.puppet).edits()


def test_so_is_an_agent_below_the_owner_that_has_its_variables(world, owner):
    nested = Session(world, puppet=owner.puppet.child("claude"), id=owner.id)
    nested.puppet.env["CLAUDE_PID"] = None
    assert not nested.edits()
    assert not Session(world, puppet=owner.puppet.child("codex").child("helper"), id=owner.id).edits()


def test_so_is_an_edit_through_a_link_into_another_project(world, owner):
    (world.root / "other/.fmlock").mkdir(parents=True)
    (world.root / "other/src").mkdir()
    (world.home / "door").symlink_to("../other/src")
    assert owner.edits("new/folder/a") and not owner.edits("door/new/a")


@pytest.mark.parametrize(
    ("hook", "payload"),
    [
        ("prompt", {"prompt": "fmlock takeover"}),
        ("prompt", {"prompt": "go", "session_id": "after-clear"}),
        ("prompt", {"prompt": 1}),
        ("turn-end", {"hook_event_name": "StopFailure"}),
        ("pre-tool", {"tool_name": "Bash", "tool_input": {"command": "make", "run_in_background": True}}),
        ("pre-tool", {"tool_name": "Bash", "tool_input": {"command": "git stash --all"}}),
        ("pre-tool", {"tool_name": "Write", "tool_input": {}}),
        ("pre-tool", {"tool_name": "mcp__fmlock__note", "tool_input": {}}),
    ],
    ids=str,
)
def test_so_is_an_unusual_payload(owner, hook, payload):
    owner.hook("prompt", prompt="go")
    assert not owner.is_fast(hook, **payload)


def test_after_init_for_the_user_alone_only_the_first_hook_is_slow(world):
    assert world.terminal.fmlock("init", "--user", "--agent", "claude", cwd=world.user).status == 0
    (folder := world.root / "elsewhere").mkdir()
    make_repository(world, folder)
    assert all(Session(world, folder=folder).settled().turn())
    assert world.terminal.fmlock("init", "--user", "--uninstall", cwd=world.user).status == 0
    assert [path for path in world.user.rglob("*") if "fmlock" in str(path.relative_to(world.user))] == []
