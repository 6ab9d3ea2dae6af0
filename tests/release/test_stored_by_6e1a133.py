"""Format 1 opens whole, and its registrations run.

fixtures/state-v1 is a `.fmlock/` from the middle of a session on another host, beside the user's approval.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest

import fmlock
from fmlock.system.own_command import PACKAGE_PARENT

pytestmark = pytest.mark.real

FIXTURE = Path(__file__).with_name("fixtures") / "state-v1"


@pytest.fixture
def stored(world):
    shutil.copytree(FIXTURE, world.home / ".fmlock", dirs_exist_ok=True)
    approval = world.user / ".local/state/fmlock/trusted" / hashlib.sha256(bytes(world.home)).hexdigest()
    approval.parent.mkdir(parents=True)
    approval.write_text((FIXTURE / "approval").read_text().replace("/project", str(world.home)))
    return world


def test_format_1_reads_whole(stored):
    def report(*command):
        return stored.terminal.fmlock(*command, "--json").json

    status = stored.status()
    assert (status["state"], status["settings_problems"], status["wakes_waiting"]) == ("held", [], 3)
    assert [status["owner"][key] for key in ("session", "generation", "liveness")] == ["owner", 2, "unknown"]
    assert [entry["event"] for entry in stored.journal()] == ["acquired", "released", "acquired", "refused"]
    sessions = [(each["session"], each["ended"], each["owner"]) for each in report("sessions")]
    assert sessions == [("first", True, False), ("owner", False, True), ("reader", False, False)]
    states = {task["name"]: task["state"] for task in report("tasks")}
    assert states == {"built": "failed", "running": "running", "theirs": "blocked"}
    assert report("tasks", "log", "built")["log"] == "compiled"
    assert [(step["name"], step["output"]) for step in report("startup", "report")["steps"]] == [("fetch", "fetched\n")]
    settings = stored.open_home().settings
    assert (settings.wakes_per_hour, settings.gate_deny, settings.network[0].mutates) == (50, ("git push",), True)
    snapshot = fmlock.Snapshot.from_json(Path(stored.state.startup_complete).read_text())
    with fmlock.Project(stored.home, stored.state).fenced(snapshot):
        assert all(stored.state.names(path) for path in Path(stored.state.root).rglob("*"))


def test_a_successor_to_format_1_inherits_everything_once(stored):
    session = stored.claude()
    assert "read-only" in session.begin().context
    assert session.fmlock("takeover", "--yes").status == 0
    digest = session.hook("prompt", prompt="go").context
    assert stored.status()["owner"]["generation"] == 3
    for text in ("| hello from startup", "| compiled", "| from the reader", "| for my successor"):
        assert digest.count(text) == 1, text
    assert digest.count("| blocked: need a key") == 1


def test_a_task_whose_host_is_gone_can_be_cancelled(stored):
    assert stored.terminal.fmlock("tasks", "cancel", "running", "--json").json["state"] == "cancelled"


def test_the_first_releases_hook_registration_still_runs(world):
    bootstrap = "import sys;sys.path.append(sys.argv.pop(1));from fmlock.launch import main;main()"
    session = world.claude()
    payload = json.dumps({"session_id": session.session, "tool_name": "Bash", "tool_input": {"command": "make"}})
    for hook in ("session-start", "prompt", "pre-tool", "turn-end", "auto-arm", "session-end"):
        result = session.run(sys.executable, "-EPS", "-c", bootstrap, PACKAGE_PARENT, "hook", hook, stdin=payload)
        assert (result.status, result.err) == (0, "")
    assert [entry["event"] for entry in world.journal()] == ["acquired", "released"]


def test_a_task_that_it_marked_as_lost_in_words_is_still_lost(stored):
    Path(stored.state.finished_status("built")).write_text("failed: lost: its process vanished without a result\n")
    assert stored.terminal.fmlock("tasks", "log", "built", "--json").json["task"]["state"] == "lost"
