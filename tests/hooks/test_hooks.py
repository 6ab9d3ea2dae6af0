"""What all hooks share: the payload and the error boundary."""

import json
import os
import sys
from pathlib import Path

import pytest

from fmlock.agents.hooks import HOOKS
from fmlock.system.own_command import BOOTSTRAP, PACKAGE_PARENT, own_command
from tests.support import FMLOCK, QUOTED_FMLOCK
from tests.support.imports import imported

MALFORMED = [b"", b"garbage", b'{"session_id": ', b"[1]", b"\xff\xfe\0", b'{"cwd": 1, "session_id": 5}', b"{" * 9999]


@pytest.mark.parametrize("hook", HOOKS)
def test_outside_a_home_a_hook_is_silent(world, hook):
    session = world.claude()
    for stdin in (None, "garbage"):
        assert session.at(world.user).hook(hook, stdin=stdin, tool_name="Write").silent
    assert list(world.user.iterdir()) == [] and not os.path.exists(world.state.root)


def test_a_hook_starts_from_the_project_directory_and_not_from_where_the_agent_went(world):
    (world.home / "sub").mkdir()
    session = world.claude()
    session.begin(cwd=str(world.user), env={"CLAUDE_PROJECT_DIR": world.home / "sub"})
    assert world.lock_pid == session.pid


@pytest.mark.parametrize("payload", MALFORMED, ids=lambda value: str(value)[:16])
def test_a_malformed_payload_closes_pre_tool_and_changes_nothing(world, payload):
    owner = world.owner()
    Path(world.state.task_meta("job")).touch()
    before = world.files()
    results = {hook: owner.hook(hook, stdin=payload) for hook in HOOKS}
    assert {hook for hook, result in results.items() if result.status == 2} == {"pre-tool"}
    assert all("hook failed" in result.err for result in results.values())
    assert all("hook failed" in results[hook].notice for hook in ("session-start", "prompt", "turn-end"))
    assert world.files() == before
    assert world.status()["hooks"]["prompt"].startswith("failed: ")


@pytest.mark.parametrize(
    "arguments",
    [
        ["hook", "turn-end", "--bogus"],
        ["--bogus", "hook", "auto-arm"],
        ["hook", "auto-arm", "--agent", "nobody"],
        ["hook", "auto-arm", "--timeout", "nan"],
        ["hook", "turn-end", "--home"],
        ["--agent", "nobody", "hook", "turn-end"],
        ["hook", "turnend"],
        ["hook"],
    ],
    ids=" ".join,
)
def test_misuse_of_a_stop_hook_is_loud_and_never_exit_2(world, arguments):
    owner = world.owner()
    Path(world.state.task_meta("job")).touch()
    result = owner.fmlock(*arguments, stdin=json.dumps({"session_id": owner.session}))
    assert result.status in (0, 1) and "hook failed" in result.err


OPEN_PIPE = """
import subprocess, sys
hook = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE)
for part in sys.argv[1].split("|"):
    hook.stdin.write(part.encode())
    hook.stdin.flush()
sys.exit(hook.wait())
"""


@pytest.mark.real
def test_a_payload_is_parsed_without_waiting_for_the_end_of_input(world):
    session = world.claude()
    answered = session.python(OPEN_PIPE, '{"a": {}|, "session_id": "s"}', FMLOCK, "hook", "session-start")
    assert "this session owns" in answered.context
    unfinished = session.python(OPEN_PIPE, '{"a": {}', FMLOCK, "hook", "pre-tool")
    assert unfinished.status == 2 and "no complete JSON object" in unfinished.err


@pytest.mark.real
def test_a_20_mb_write_is_ordinary_and_an_endless_one_is_refused(world):
    owner, reader = world.owner(), world.claude()
    call = {"tool_name": "Write", "tool_input": {"content": "}" * 20_000_000, "file_path": str(world.home / "big")}}
    assert owner.hook("pre-tool", **call).silent
    assert reader.hook("pre-tool", **call).decision == "deny"
    endless = owner.run("sh", "-c", f'(printf \'{{"a": "\'; yes a) | {QUOTED_FMLOCK} hook pre-tool')
    assert endless.status == 2 and "over the limit of 128 MiB" in endless.err


@pytest.mark.parametrize(
    ("tool", "key"), [("Write", "file_path"), ("Edit", "file_path"), ("NotebookEdit", "notebook_path")]
)
def test_a_readers_edit_is_judged_by_where_it_lands(world, tool, key):
    owner, reader = world.owner(), world.claude()
    (world.user / "inward").symlink_to(world.home)
    (world.home / "outward").symlink_to(world.user)

    def edit(path):
        return reader.hook("pre-tool", tool_name=tool, tool_input={key: str(path)})

    for path in (world.home / "new/file", world.user / "inward/file", "relative", world.state.lock):
        assert edit(path).decision == "deny" and f"pid {owner.pid}" in edit(path).reason
    for path in (world.user / "file", world.home / "outward/file", f"{world.home}-sibling/file"):
        assert edit(path).silent


def test_an_unidentified_session_is_told_and_cannot_write(world):
    session = world.claude()
    session.use_session("")
    started = session.begin()
    assert "cannot establish this session's lock identity" in started.context and started.notice
    assert session.write().decision == "deny"
    assert not os.path.exists(world.state.root)


def test_a_reader_is_told_once_for_each_owner(world):
    first, reader, third = world.owner(), world.claude(), world.claude()
    assert f"pid {first.pid}" in reader.begin().context
    assert reader.hook("prompt", prompt="hello").silent
    third.fmlock("takeover", "--yes")
    assert f"pid {third.pid}" in reader.hook("prompt", prompt="hello").context
    assert reader.hook("prompt", prompt="hello").silent


@pytest.mark.parametrize(
    ("reason", "released"), [("clear", False), ("resume", False), ("other", True), ("logout", True)]
)
def test_session_end_releases_unless_the_process_goes_on(world, reason, released):
    owner = world.owner()
    assert owner.hook("session-end", reason=reason).silent
    assert world.lock_pid == (None if released else owner.pid)


@pytest.mark.real
def test_hooks_in_both_the_projects_and_the_users_settings_act_once(world):
    world.settings('[[startup]]\ncommand = "echo ran >> runs"')
    session = world.claude()
    both = [session.start_hook("session-start", *flags, source="startup") for flags in ([], ["--user"])]
    assert sorted(hook.result().silent for hook in both) == [False, True]
    assert (world.home / "runs").read_text() == "ran\n"


@pytest.mark.real
def test_a_projects_own_modules_are_never_imported(world):
    for name in ("fmlock", "click", "json", "portalocker", "sitecustomize"):
        (world.home / f"{name}.py").write_text("raise SystemExit(2)")
    assert "this session owns" in world.claude().begin(env={"PYTHONPATH": world.home}).context


@pytest.mark.real
def test_session_start_without_steps_and_a_readers_verdict_load_no_costly_library(world):
    costly = {"click", "psutil", "watchfiles"}
    world.settings('[gate]\nallow = ["make lint"]', trust=False)
    assert not imported(world.claude(), "hook", "session-start") & costly
    names = imported(world.claude(), "hook", "pre-tool", tool_name="Bash", tool_input={"command": "git stash"})
    assert "tree_sitter" in names and not names & {*costly, "portalocker"}


BREAKS = {
    "a module cannot be loaded": "sys.modules['fmlock.core.codec'] = None",
    "the machine cannot be read": "import os; del os.uname",
    "the reply cannot be written": "import site; site.main(); import fmlock.agents.base as b; del b.Harness.render",
}


@pytest.mark.real
@pytest.mark.parametrize("fault", BREAKS)
def test_a_broken_installation_blocks_writes_in_a_project_and_nothing_elsewhere(world, fault):
    session, program = world.claude(), BOOTSTRAP.replace(";from", f"\n{BREAKS[fault]}\nfrom")

    def hook(name, folder, started_in=None):
        stdin = json.dumps({"cwd": str(folder), "tool_name": "Bash", "tool_input": {"command": "make"}})
        command = (sys.executable, "-EPS", "-c", program, PACKAGE_PARENT, "hook", name, "--user")
        return session.run(*command, stdin=stdin, cwd=started_in or folder)

    assert all(hook(name, world.user).silent for name in HOOKS)
    inside = {name: hook(name, world.home) for name in ("pre-tool", "turn-end", "auto-arm")}
    assert all("hook failed" in result.err for result in inside.values())
    assert [name for name, result in inside.items() if result.status == 2] == ["pre-tool"]
    if "reply" not in fault:  # a server's hooks run in the server's folder
        assert hook("pre-tool", world.home, started_in=world.user).status == 2


@pytest.mark.real
@pytest.mark.parametrize(("command", "status"), [("pipx reinstall fmlock", 0), ("make", 2)])
def test_without_a_library_only_the_repair_gets_through_also_as_json_within_a_text(world, command, status):
    program = BOOTSTRAP.replace(";from", ";sys.modules['cattrs'] = None;from")
    stdin = json.dumps({"cwd": str(world.home), "toolName": "bash", "toolArgs": json.dumps({"command": command})})
    hook = (sys.executable, "-EPS", "-c", program, PACKAGE_PARENT, "hook", "pre-tool", "--agent", "copilot")
    assert world.agent("copilot").run(*hook, stdin=stdin).status == status


def test_a_project_whose_folder_cannot_be_examined_stays_closed(world):
    (world.user / ".fmlock").symlink_to(".fmlock")
    session, call = world.claude(), {"tool_name": "Bash", "tool_input": {"command": "make"}}
    for folder, status in (world.user, 2), (world.root, 0):
        stdin = json.dumps({"cwd": str(folder), **call})
        assert session.run(*own_command("hook", "pre-tool"), stdin=stdin, cwd=folder).status == status
