"""An agent's commands run in a Seatbelt sandbox, and its hooks outside it."""

import json
import tempfile
from pathlib import Path

import pytest

from tests.macos.mac import Mac, Session
from tests.support import eventually
from tests.support.supervision import wake_of
from tests.support.world import is_gone
from tests.worktrees.shop import Shop

pytestmark = [pytest.mark.real, pytest.mark.slow]


def test_the_model_shows_the_fault_in_the_release(world, released):
    owner = Mac(world, package=released).owner()
    assert owner.fmlock("check").status == 0
    assert "on another host" in owner.fmlock("check", sandbox="codex").err


@pytest.mark.parametrize(("agent", "sandbox"), [("claude", "codex"), ("codex", "codex"), ("claude", "gemini")])
def test_the_owners_commands_work_and_a_readers_do_not(mac, agent, sandbox):
    owner, reader = mac.owner(agent), mac.session(agent)
    mac.join_another_network()
    record = mac.world.files()[mac.world.state.binding]
    for command in "check", "acquire", "exec -- true", "run --foreground -- true":
        assert (result := owner.fmlock(*command.split(), sandbox=sandbox)).status == 0, result
        refused = reader.fmlock(*command.split(), sandbox=sandbox)
        assert refused.status == 1 and f"pid {owner.pid}" in refused.err and "another host" not in refused.err
    assert owner.fmlock("status", "--json", sandbox=sandbox).json["owner"]["liveness"] == "alive"
    assert mac.world.files()[mac.world.state.binding] == record


@pytest.mark.parametrize("sandbox", ["codex", "gemini"])
def test_no_other_command_trips_over_a_refused_call(mac, sandbox):
    owner = mac.owner()
    for command in "whoami", "sessions", "tasks", "log", "status --all", "exec --name db -- true":
        assert (result := owner.fmlock(*command.split(), sandbox=sandbox)).status == 0, result
    assert "its locks exclude" in owner.fmlock("doctor", sandbox=sandbox).out


def test_a_lock_taken_in_a_sandbox_holds_outside_it_until_its_owner_dies(mac):
    owner, other = mac.session(), mac.session()
    assert owner.fmlock("acquire", sandbox="codex").status == 0
    mac.join_another_network()
    assert owner.write().silent and other.write().decision == "deny"
    owner.puppet.kill()
    assert other.fmlock("acquire", sandbox="codex").status == 0
    assert other.fmlock("release", sandbox="codex").status == 0 and mac.world.lock_pid is None


def test_hooks_work_where_the_whole_agent_is_in_the_sandbox(mac):
    owner, reader = mac.session(), mac.session()
    assert "this session owns" in owner.hook("session-start", source="startup", sandbox="gemini").context
    assert owner.write(sandbox="gemini").silent and reader.write(sandbox="gemini").decision == "deny"


def test_a_landing(mac):
    shop = Shop(mac.world)
    folder = shop.worktree("feature", new="text\n")
    shop.check("true")
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:  # which the agents' sandboxes leave writable
        landed = mac.owner(folder=folder).fmlock("land", sandbox="codex", env={"TMPDIR": temporary})
    assert landed.status == 0 and shop.files == {"new"}, landed


@pytest.mark.parametrize("job", ["run --name job -- sleep 600", "watch --name job --file never"])
def test_a_task_is_cancelled_from_another_sandbox_which_cannot_signal_it(mac, job):
    owner = mac.owner()
    assert (started := owner.fmlock(*job.split(), sandbox="codex")).status == 0, started
    eventually(lambda: "watch" in job or any(each.name() == "sleep" for each in mac.processes("600")))
    processes = mac.processes("_task") + mac.processes("600")
    assert processes
    assert (cancelled := owner.fmlock("tasks", "cancel", "job", sandbox="codex")).status == 0, cancelled
    eventually(lambda: all(is_gone(each.pid) for each in processes))
    assert [each["state"] for each in owner.fmlock("tasks", "--json").json] == ["cancelled"]


def test_a_task_that_a_reboot_ended_is_not_taken_for_a_copys(mac):
    assert mac.owner().fmlock("run", "--name", "job", "--", "sleep", "600").status == 0
    mac.reboot()
    assert (cancelled := mac.owner().fmlock("tasks", "cancel", "job", sandbox="codex")).status == 0, cancelled


@pytest.mark.parametrize("how", ["release", "death"])
def test_a_session_that_queued_from_a_sandbox_is_woken(mac, how):
    owner, waiting = mac.owner(), mac.session()
    waiting.hook("session-start", source="startup")
    assert waiting.fmlock("acquire", "--queue", "--json", sandbox="codex").json["queued"]
    hook = waiting.start("hook", "auto-arm", stdin=json.dumps({"session_id": waiting.puppet.session}))
    eventually(lambda: list(Path(mac.world.state.queue_watchers).glob("*")))
    owner.fmlock("release", sandbox="codex") if how == "release" else owner.puppet.kill()
    assert "now owns the project" in wake_of(hook) and mac.world.lock_pid == waiting.pid


def test_codex_can_check_where_only_the_start_of_its_name_shows(mac):
    owner = Session(mac, mac.world.agent("codex-aarch64-apple-darwin"), "codex")
    owner.puppet.session = owner.puppet.env["CODEX_SESSION_ID"] = "thread"
    assert "this session owns" in owner.hook("session-start", source="startup").context
    assert owner.fmlock("check", sandbox="strict").status == 0
    assert owner.fmlock("check", sandbox="strict", env={"CODEX_SESSION_ID": "another"}).status == 1


def test_where_a_servers_arguments_are_hidden_its_sessions_may_only_check(mac):
    owner = mac.owner("codex", "app-server")
    sibling = {"CODEX_SESSION_ID": "another"}
    assert owner.fmlock("check", sandbox="strict").status == 0
    assert owner.fmlock("check", sandbox="strict", env=sibling).status == 1
    assert owner.fmlock("release").status == 0
    # As a plain session it would have been proven, and its siblings taken for itself after `/clear`.
    assert owner.fmlock("acquire", sandbox="strict").status != 0 and mac.world.lock_pid is None
