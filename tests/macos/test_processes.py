"""No subreaper, hidden variables, start times that are times of day, and psutil's faults."""

import json
import shlex
import sys

import psutil
import pytest

from tests.macos.mac import Mac
from tests.support import eventually
from tests.support.world import is_gone

pytestmark = [pytest.mark.real, pytest.mark.slow]


def detaching(output, seconds):
    sleeper = f"s.Popen(['sleep', '600'], start_new_session=True, stdout={output}, stderr={output})"
    code = f"import subprocess as s, time; print({sleeper}.pid); time.sleep({seconds})"
    return f'{shlex.quote(sys.executable)} -c "{code}" > draft'


# Each writes to `draft` the pid of a `sleep` whose parent has ended, and which has left the command's process group.
ORPHANS = {
    "in a group of its own": "bash -c 'set -m; sleep 600 >/dev/null 2>&1 & echo $! > draft'",
    "in a session of its own": detaching(output=2, seconds=0),
    "seen with its parent": detaching(output="s.DEVNULL", seconds=4),
}


def orphan_of(owner, how, then, *options, **more):
    command = f"{ORPHANS[how]}; mv draft pid; {then}"
    assert owner.fmlock("run", "--name", "job", *options, "--", "sh", "-c", command, **more).status == 0
    eventually((path := owner.mac.world.home / "pid").exists)
    return int(path.read_text())


def test_the_model_shows_the_fault_in_the_release(world, released):
    owner = Mac(world, package=released).owner()
    orphan = orphan_of(owner, "in a group of its own", "sleep 600")
    assert owner.fmlock("tasks", "cancel", "job").status == 0 and not is_gone(orphan)


@pytest.mark.parametrize("how", ORPHANS)
def test_cancel_ends_an_orphan_whose_variables_are_hidden(mac, how):
    owner, bystander = mac.owner(), mac.world.terminal.start("sleep", "600")
    orphan = orphan_of(owner, how, "sleep 600")
    assert owner.fmlock("tasks", "cancel", "job").status == 0
    assert is_gone(orphan) and not bystander.done


@pytest.mark.parametrize("how", ["in a group of its own", "in a session of its own"])
def test_also_once_the_command_itself_has_ended(mac, how):
    owner = mac.owner()
    orphan = orphan_of(owner, how, "echo listening", "--until", "listening")
    eventually(lambda: "ready after" in owner.fmlock("tasks").out)
    eventually(lambda: not any(each.name() in ("sh", "bash") for each in mac.processes("-c")))
    assert not is_gone(orphan)
    assert owner.fmlock("tasks", "cancel", "job").status == 0
    eventually(lambda: is_gone(orphan) and not mac.processes("_supervise"))


def test_a_supervisor_stays_no_longer_than_what_its_command_left(mac):
    owner = mac.owner()
    orphan = orphan_of(owner, "in a group of its own", "true")
    eventually(lambda: "done" in owner.fmlock("tasks").out)
    assert mac.processes("_supervise")
    psutil.Process(orphan).kill()
    eventually(lambda: not mac.processes("_supervise"))


def test_a_marked_process_does_not_take_along_a_session_that_it_did_not_begin(mac):
    """As an application does that `open` has launchd start."""
    shell = mac.world.terminal.start("sh", "-c", "FMLOCK_COMMAND_ID=mark tail -f /dev/null & exec sleep 600")
    (marked,) = eventually(lambda: mac.processes("tail"))
    ended = mac.terminal.python("from fmlock.system.machine import System; System().spawner.end_marked('mark')")
    assert ended.silent and is_gone(marked.pid) and not shell.done


@pytest.mark.parametrize("sandbox", ["codex", "strict"])
def test_a_timeout_ends_a_command_where_processes_cannot_be_listed(mac, sandbox):
    code = "import os, time; from fmlock.system.commands import Command\n"
    code += "argv = ['sh', '-c', 'trap \"\" TERM; sleep 600 & echo $! > draft; mv draft pid; wait']\n"
    code += "command = Command(argv, cwd='.', environ=os.environ, output=bool)\n"
    code += "while not os.path.exists('pid'): time.sleep(0.05)\n"
    assert mac.terminal.python(code + "command.stop(); print(command.wait().how)", sandbox=sandbox).out == "stopped\n"
    eventually(lambda: is_gone(int((mac.world.home / "pid").read_text())))


@pytest.mark.parametrize("version", ["0.1.0", "now"])
def test_psutils_system_error_spares_no_command(request, world, version):
    mac = Mac(world, package=request.getfixturevalue("released")) if version == "0.1.0" else Mac(world)
    owner, table = mac.owner(), {"FMLOCK_PROCESS_TABLE": "psutil"}
    mac.change(system_error="sleep")
    assert owner.fmlock("run", "--name", "job", "--", "sleep", "600", env=table).status == 0
    (command,) = eventually(lambda: [each for each in world.processes("600") if each.name() == "sleep"])
    cancel = owner.start("tasks", "cancel", "job", env=table)
    eventually(lambda: cancel.done)
    assert is_gone(command.pid) == (version == "now"), cancel.output


def test_the_native_table_and_psutil_describe_a_process_alike(mac):
    code = "import sys; from fmlock.system.machine import System; table, pid = System().processes, int(sys.argv[1])\n"
    code += "print(type(table).__name__, table.live_process(pid), table.ref(pid), table.cwd(pid), table.environ(pid))"
    pid = mac.session("claude", "--resume", "é").pid
    native = mac.terminal.python(code, pid).out.partition(" ")
    portable = mac.terminal.python(code, pid, env={"FMLOCK_PROCESS_TABLE": "psutil"}).out.partition(" ")
    assert (native[0], portable[0]) == ("DarwinTable", "PsutilTable") and native[2] == portable[2]
    assert "'--resume', 'é'" in native[2] and str(mac.world.home) in native[2]


def test_psutil_takes_over_if_the_structures_are_not_the_known_ones(mac):
    code = "from fmlock.system import darwin; from fmlock.system.machine import System\n"
    code += "darwin._KINFO_PROC['parent'] = 564\n"
    assert mac.terminal.python(code + "print(type(System().processes).__name__)").out == "PsutilTable\n"


def test_a_suspended_owner_is_not_dead(mac):
    owner = mac.owner()
    owner.puppet.suspend()
    assert mac.session().fmlock("acquire", "--json").json["liveness"] == "suspended"


def test_an_owner_is_still_known_after_the_clock_steps_back(mac):
    owner = mac.owner()
    mac.step_clock_back()
    assert owner.fmlock("-c", '"$@"; exit $?', "sh", *owner.command, "check", program=["sh"]).status == 0


def test_a_sandbox_hides_the_boot_id_and_not_the_hardwares(mac):
    code = "from fmlock.system import darwin; print(darwin.boot_id(), darwin.machine_id())"
    boot, machine = mac.terminal.python(code).out.split()
    assert boot and mac.terminal.python(code, sandbox="codex").out.split() == [machine]


def test_the_owners_hook_needs_no_psutil_and_then_takes_the_fast_path(mac):
    code = "import os, sys; from fmlock import launch; sys.argv[1:] = ['hook', 'pre-tool']\n"
    code += "leave = os._exit; os._exit = lambda _: (print(*sys.modules, flush=True), leave(0)); launch.main()"
    owner = mac.owner()
    call = {"session_id": owner.puppet.session, "tool_name": "Write", "tool_input": {"file_path": "a"}}
    first, second = (set(owner.python(code, stdin=json.dumps(call)).out.split()) for _ in "12")
    assert "fmlock.system.darwin_table" in first and "psutil" not in first
    assert "fmlock.fastpath.mac" in second and not second & {"fmlock.hooks", "re", "typing", "platform"}


def test_claudes_record_of_a_session_is_believed_only_for_that_process(mac):
    owner = mac.owner()
    (folder := mac.world.user / ".claude/sessions").mkdir(parents=True)
    for started, activity in ("Mon Jan  5 10:00:00 2026", "working"), (mac.lstart(owner.pid), "idle"):
        (folder / f"{owner.pid}.json").write_text(json.dumps({"procStart": started, "status": "idle"}))
        assert mac.terminal.fmlock("status", "--json").json["owner"]["activity"] == activity


def test_a_shell_that_codex_left_running_is_work_though_its_variables_are_hidden(mac):
    owner = mac.owner("codex")
    owner.hook("prompt", prompt="go")
    owner.hook("turn-end")
    assert mac.terminal.fmlock("status", "--json").json["owner"]["activity"] == "idle"
    owner.start("600", program=["sleep"])
    assert mac.terminal.fmlock("status", "--json").json["owner"]["activity"] == "working"
