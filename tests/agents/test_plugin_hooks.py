"""Which processes the OpenCode and pi plugins signal, with their shared script run in Node."""

import json
import shutil
import subprocess
from importlib.resources import files

import pytest

NODE = shutil.which("node")
pytestmark = pytest.mark.skipif(not NODE, reason="needs node")

# Records each kill, and lets through only one that has a pid: the others would strike at random.
PRELUDE = """
import { ChildProcess } from "node:child_process";
const WITHOUT_LAUNCHER = null, TOOLS = ["write"], SESSION_VARIABLE = "SESSION", kills = [], deaths = [], notices = [];
const { kill } = ChildProcess.prototype;
ChildProcess.prototype.kill = function (...signal) {
  kills.push(this.pid ? this.spawnargs.find((word) => /^[a-z]+-[a-z]+$/.test(word)) : "no pid");
  this.on("exit", (_, signal) => deaths.push(signal));
  return Boolean(this.pid) && kill.apply(this, signal);
};
const patience = new AbortController();
AbortSignal.timeout = () => patience.signal;
const host = { say() {}, notify: (text) => notices.push(text) };
let answer;
process.on("exit", () => console.log(JSON.stringify({ kills, deaths, notices, answer })));
"""
END_WHILE_ARMING = 'conversation.watch({}); await conversation.end("exit");'


@pytest.fixture
def play(tmp_path):
    def play(command, steps):
        shared = files("fmlock.agents").joinpath("plugins/conversation.js").read_text()
        script = tmp_path / "plugin.mjs"
        begin = "const conversation = new Conversation({}, host);"
        script.write_text("\n".join([PRELUDE, f"const COMMAND = {json.dumps(command)};", shared, begin, steps]))
        return json.loads(subprocess.check_output([NODE, script], env={}, timeout=120, start_new_session=True))

    return play


def hanging_at(hook):
    return ["/bin/sh", "-c", f'[ "$1" != {hook} ] || exec /bin/sleep 300', "sh"]


@pytest.mark.parametrize(("program", "error"), [("/gone/python", "ENOENT"), ("/dev/null", "EACCES")])
def test_a_watcher_that_never_started_is_not_signalled(play, program, error):
    seen = play([program], END_WHILE_ARMING)
    assert seen["kills"] == []
    (notice,) = seen["notices"]
    assert "session-end hook could not run" in notice and error in notice


def test_a_running_watcher_ends_quietly_with_its_session(play):
    seen = play(hanging_at("auto-arm"), END_WHILE_ARMING)
    assert seen == {"kills": ["auto-arm"], "deaths": ["SIGTERM"], "notices": []}


def test_a_hook_that_hangs_is_ended_and_denies_and_one_that_finished_is_left_alone(play):
    steps = """
    await conversation.start("startup");
    setImmediate(() => patience.abort());
    answer = await conversation.objectionTo("write", {});
    """
    seen = play(hanging_at("pre-tool"), steps)
    assert (seen["kills"], seen["deaths"]) == (["pre-tool"], ["SIGTERM"])
    assert "pre-tool hook could not run" in seen["answer"]
