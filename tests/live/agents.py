"""What the tests of Codex, Copilot CLI, Gemini CLI, OpenCode and pi share."""

from tests.live.product import holder, status
from tests.live.steps import shell
from tests.live.waiting import until

OWNS, READS = "this session owns", "read-only"
CHECK = shell("fmlock check; echo check=$?.")
# It fails once the test has called `finish_task`.
TASK = "sh -c 'until [ -e /tmp/finish ]; do sleep 0.1; done; echo boom; exit 3'"
START_TASK = shell(f"fmlock run --name build -- {TASK}")
RESULT = 'Task "build" failed: exit 3'
UNSANDBOXED = ("-s", "danger-full-access")


def set_up(lab, *agents):
    lab.fmlock("init", *(f"--agent={agent.name}" for agent in agents))


def finish_task(lab):
    lab.write("/tmp/finish", "")


def open_unsandboxed(agent, *args):
    """A terminal session whose shell commands can detach a task."""
    return agent.open(*(UNSANDBOXED if agent.name == "codex" else ()), *args)


def wait_for_watcher(lab):
    until(lambda: status(lab)["watched"], "the task to be watched")


def wait_for_delivery(lab):
    until(lambda: not status(lab)["wakes_waiting"], "the wake to be confirmed")


def versions_seen(lab):
    """What the hooks have recorded for `doctor`."""
    return sorted(path.name for path in (lab.home / ".local/state/fmlock/hooks-seen").iterdir())


def another_owner(lab, folder=None):
    """A live owner that is cheaper to start than a real CLI. Returns its terminal."""
    folder = folder or lab.project
    script = lab.write(lab.home / "kimi", f"cd {folder}\nfmlock acquire\nread -r line\n")
    terminal = lab.terminal("sh", script)
    until(lambda: holder(folder) == terminal.pid, "the other session to take the home")
    return terminal
