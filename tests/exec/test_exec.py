"""`fmlock exec`: the home is held for exactly a command's life, and the command cannot tell that fmlock is there."""

import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import FMLOCK, eventually, is_gone
from tests.support.commands import Lingering, own_namespace
from tests.support.screen import Screen

pytestmark = pytest.mark.real

# Prints each signal that it gets. USR2 ends it, and is passed on after any that fmlock got earlier.
COUNTER = """
import os, signal
numbers = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2]
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
while (number := signal.sigwait(numbers)) != signal.SIGUSR2:
    print("got", signal.Signals(number).name, flush=True)
"""
# The relay's own stop is replaced: by the time that it runs again, the next Ctrl-Z has stopped the command.
OVERTAKEN = """
import os, signal, subprocess
from fmlock.exec import relay
def stop(number):
    print("stopped", flush=True)
    steps.pop(0)()
def ctrl_z():
    os.killpg(0, signal.SIGTSTP)
command = subprocess.Popen(["sleep", "20"])
steps, relay.raise_unhandled = [ctrl_z, command.kill], stop
with relay.Relay(command.pid) as running:
    ctrl_z()
    running.wait()
"""
BOTH_KINDS = pytest.mark.parametrize("kind", [(), ("--name", "build")], ids=["home", "named"])


def is_stopped(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


@pytest.mark.parametrize("table", ["proc", "psutil"])
def test_the_home_is_held_by_the_command_and_free_afterwards(world):
    command, session = Lingering(world.terminal).running(), world.claude()
    assert world.lock_pid == command.pid != command.fmlock.pid
    assert "read-only" in session.begin().context
    assert f"pid {command.pid}" in session.write().reason
    assert world.processes("_keeper")
    assert command.finish().silent
    assert world.status()["state"] == "free"
    assert [entry["event"] for entry in world.journal()] == ["acquired", "refused", "released"]
    eventually(lambda: not world.processes("_keeper") and not world.processes("cat"))


@BOTH_KINDS
def test_streams_arguments_and_status_pass_through(world, kind):
    script = 'cat; printf "[%s]" "$@"; echo warning >&2; exit 7'
    words = ["a b", "", "--json", "--home", "$HOME;*", "--", "--help"]
    result = world.terminal.fmlock("exec", *kind, "sh", "-c", script, "sh", *words, stdin="input\n")
    assert (result.status, result.err) == (7, "warning\n")
    assert result.out == "input\n" + "".join(f"[{word}]" for word in words)


@BOTH_KINDS
def test_the_command_inherits_descriptors_and_signal_settings_and_nothing_else(world, kind):
    look = "sh -c 'ls /proc/$$/fd; exec grep -E \"^Sig(Blk|Ign)\" /proc/self/status' 7</dev/null"
    direct, wrapped = (
        world.terminal.run("bash", "-c", f"trap '' HUP; env --default-signal=XFSZ {prefix} {look}")
        for prefix in ("", shlex.join([FMLOCK, "exec", *kind, "--"]))
    )
    assert "7" in direct.out.split() and wrapped.out == direct.out


@BOTH_KINDS
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGPIPE])
def test_death_by_a_signal_passes_through(world, kind, number):
    assert world.terminal.fmlock("exec", *kind, "--", "sh", "-c", f"kill -{int(number)} $$").status == -number
    assert world.lock_pid is None


@pytest.mark.parametrize(
    ("program", "status", "reason"),
    [
        ("no-such-program", 127, "not found"),
        ("", 127, "not found"),
        ("./orphaned", 127, "interpreter was not found"),
        ("./plain", 126, "Permission denied"),
        ("/", 126, "Permission denied"),
    ],
)
def test_a_command_that_cannot_run_has_the_shell_s_status(world, program, status, reason):
    (world.home / "plain").write_text("true\n")
    (world.home / "orphaned").write_text("#!/no/such/interpreter\n")
    (world.home / "orphaned").chmod(0o755)
    result = world.terminal.fmlock("exec", "--", program)
    assert result.status == status and reason in result.err
    assert world.lock_pid is None


@pytest.mark.parametrize(
    "arguments", [(), ("--wait", "-1", "true"), ("--wait", "nan", "true"), ("--wait", "x", "true")]
)
def test_misuse_is_status_2(world, arguments):
    assert world.terminal.fmlock("exec", *arguments).status == 2


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to fmlock", "to the group"])
def test_each_signal_arrives_once(world, send):
    running = world.terminal.start(FMLOCK, "exec", "--", sys.executable, "-c", COUNTER)
    eventually(lambda: "ready" in running.output)
    names = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGINT"]
    for sent, name in enumerate(names, 1):
        witnesses = eventually(lambda: world.processes("cat"))
        send(running.pid, getattr(signal, name))
        eventually(lambda sent=sent: running.output.count("got") >= sent)
        eventually(lambda old=witnesses: not old[0].is_running())
    os.kill(running.pid, signal.SIGUSR2)
    assert running.result().out.split("\n")[1:-1] == [f"got {name}" for name in names]
    assert not list(world.home.glob("core*"))


def test_a_group_s_signal_follows_a_command_that_left_the_group(world):
    running = world.terminal.start(FMLOCK, "exec", "--", sys.executable, "-c", "import os; os.setpgid(0, 0)" + COUNTER)
    eventually(lambda: "ready" in running.output)
    os.killpg(running.pid, signal.SIGUSR2)
    assert running.result().status == 0


def test_ctrl_c_on_a_terminal_arrives_once(world):
    with Screen(world.terminal, FMLOCK, "exec", "--", sys.executable, "-c", COUNTER) as screen:
        screen.expect("ready")
        witness = eventually(lambda: world.processes("cat"))[0]
        screen.type("\x03")
        screen.expect("got SIGINT")
        eventually(lambda: not witness.is_running())
        os.kill(screen.running.pid, signal.SIGUSR2)
        assert screen.status() == 0 and screen.text.count("got") == 1


def test_ctrl_z_suspends_the_job_and_fg_resumes_it_with_the_terminal(world):
    with Screen(world.terminal, "bash", "--norc", "-i", env={"PS1": "prompt> "}) as screen:
        screen.type("""fmlock exec -- sh -c 'echo rea""dy; read line; echo "<$line>"; exit 5'\n""")
        screen.expect("ready")
        for _ in range(2):
            screen.type("\x1a")
            screen.expect("Stopped")
            assert world.status()["owner"]["liveness"] == "suspended"
            screen.type("fg\n")
            eventually(lambda: world.status()["owner"]["liveness"] == "alive")
        screen.type("typed\n")
        screen.expect("<typed>")
        screen.type("exit $?\n")
        assert screen.status() == 5
    assert world.lock_pid is None


def test_a_ctrl_z_right_after_fg_is_not_undone():
    result = subprocess.run([sys.executable, "-c", OVERTAKEN], process_group=0, capture_output=True, timeout=60)
    assert (result.stdout, result.stderr) == (b"stopped\nstopped\n", b"")


def test_stopping_and_continuing_fmlock_s_pid_reaches_the_command(world):
    with Screen(world.terminal, "bash", "--norc", "-i") as screen:
        screen.type("""fmlock exec -- sh -c 'echo rea""dy; exec sleep 600' &\n""")
        screen.expect("ready")
        command = world.lock_pid
        wrapper = psutil.Process(command).ppid()
        os.kill(wrapper, signal.SIGTSTP)
        eventually(lambda: is_stopped(command) and is_stopped(wrapper))
        os.kill(wrapper, signal.SIGCONT)
        eventually(lambda: not is_stopped(command))


def test_a_command_stopped_and_continued_by_its_pid_leaves_fmlock_running(world):
    command = Lingering(world.terminal)
    os.kill(command.pid, signal.SIGSTOP)
    eventually(lambda: world.status()["owner"]["liveness"] == "suspended")
    os.kill(command.pid, signal.SIGCONT)
    assert command.finish().silent


def test_killing_fmlock_does_not_free_the_home_under_the_command(world):
    command, session = Lingering(world.terminal).running(), world.claude()
    os.kill(command.fmlock.pid, signal.SIGKILL)
    assert command.fmlock.result().status == -signal.SIGKILL
    assert session.fmlock("acquire").status == 1
    command.finish()
    eventually(lambda: is_gone(command.pid))
    assert session.fmlock("acquire").status == 0


def test_a_held_home_refuses_and_the_command_never_runs(world):
    owner = world.owner()
    for caller, wait in (world.terminal, ()), (world.claude(), ("--wait", "0.2")):
        result = caller.fmlock("exec", *wait, "--", "touch", "ran")
        assert result.status == 1 and f"pid {owner.pid}" in result.err
    assert not (world.home / "ran").exists() and not world.processes("touch")


def test_wait_runs_the_command_once_the_owner_has_gone(world):
    owner = world.owner()
    command = Lingering(world.terminal, "--wait", "600").says(f"pid {owner.pid}")
    assert not command.started
    owner.kill()
    assert command.pid == world.lock_pid
    assert command.finish().status == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_waiter_that_is_ended_never_runs_its_command(world, number):
    owner = world.owner()
    waiter = Lingering(world.terminal, "--wait", "600").says("waiting")
    os.kill(waiter.fmlock.pid, number)
    assert waiter.fmlock.result().status == -number
    eventually(lambda: not world.processes("exec"))
    assert not waiter.started and owner.owns


def test_commands_never_overlap(world):
    script = "mkdir inside && sleep 0.05 && rmdir inside"
    runs = [world.terminal.start(FMLOCK, "exec", "--wait", "600", "sh", "-c", script) for _ in range(5)]
    assert [run.result().status for run in runs] == [0] * 5


@pytest.mark.parametrize("table", ["proc", "psutil"])
def test_descendants_are_the_owner_and_a_nested_exec_releases_nothing(world):
    script = "fmlock exec -- fmlock check && fmlock acquire && sh -c 'fmlock check'"
    assert world.terminal.fmlock("exec", "--", "sh", "-c", script).status == 0
    assert [entry["event"] for entry in world.journal()] == ["acquired", "released"]


def test_an_agent_under_exec_may_write_and_its_end_releases_nothing(world):
    shell = world.terminal.child("shell", through=(FMLOCK, "exec", "--"))
    agent = shell.claude()
    assert "this session owns" in agent.begin().context and agent.write().silent
    agent.hook("session-end", reason="other")
    assert world.lock_pid == shell.pid


def test_an_agent_that_is_the_command_itself_owns_across_clear(world):
    agent = world.terminal.claude(through=(FMLOCK, "exec", "--"))
    assert "this session owns" in agent.begin().context
    agent.use_session("cleared")
    assert "this session owns" in agent.begin("clear").context and agent.write().silent
    assert [entry["event"] for entry in world.journal()] == ["acquired"]
    assert agent.hook("session-end", reason="other").silent and world.lock_pid is None


def test_the_owner_s_exec_just_runs(world):
    owner = world.owner()
    before = world.journal()
    assert owner.fmlock("exec", "--", "sh", "-c", "exit 9").status == 9
    assert owner.fmlock("exec", "--", "no-such-program").status == 127
    assert owner.owns and world.journal() == before


def test_a_daemon_left_behind_does_not_keep_the_home(world):
    assert world.terminal.fmlock("exec", "--", "sh", "-c", "sleep 600 &").silent
    assert world.processes("600") and world.claude().fmlock("acquire").status == 0


def test_a_sandbox_never_acquires_but_its_owner_runs(world):
    def sandboxed(session):
        env = {"SANDBOX_RUNTIME": "1", "CLAUDE_PID": session.pid, "CLAUDE_CODE_SESSION_ID": session.session}
        return world.terminal.fmlock("exec", "--", "echo", "ran", env=env)

    stranger = world.claude()
    refused = sandboxed(stranger)
    assert (refused.status, refused.out, world.lock_pid) == (3, "", None) and "sandbox" in refused.err
    assert sandboxed(world.owner()).out == "ran\n"
    assert sandboxed(stranger).status == 1


def test_another_pid_namespace_sees_the_command_live_and_die(world):
    command = Lingering(world.terminal, through=own_namespace(world)).running()
    assert world.terminal.fmlock("exec", "true").status == 1
    os.kill(command.fmlock.pid, signal.SIGKILL)
    assert world.terminal.fmlock("exec", "--wait", "60", "true").status == 0


@pytest.mark.parametrize("way", [("takeover",), ("release", "--force")])
def test_a_displaced_command_runs_on_and_leaves_its_successor_alone(world, way):
    command, session = Lingering(world.terminal).running(), world.claude()
    shown = session.fmlock(*way, "--yes", "--reason", "cron is stuck")
    assert shown.status == 0 and f"pid {command.pid}" in shown.err and "can go on writing" in shown.err
    assert session.fmlock("acquire").status == 0 and not is_gone(command.pid)
    ended = command.finish()
    assert ended.status == 0 and "cron is stuck" in ended.err
    assert session.owns


def test_the_command_can_give_the_home_up_early(world):
    done = world.terminal.fmlock("exec", "--", "sh", "-c", "fmlock check && fmlock release && ! fmlock check")
    assert done.status == 0 and world.lock_pid is None, done
