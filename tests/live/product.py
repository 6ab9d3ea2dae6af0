"""Looking at fmlock from outside, as the live tests do."""

import json
import re
import sys

import psutil

from fmlock.core.registration import LAUNCHER
from tests.live.waiting import until

MOVES = ("/background", "left arrow")


def state_dir(lab):
    return lab.project / ".fmlock" / "state"


def holder(folder):
    path = folder / ".fmlock/state/.lock"
    return int(path.read_text()) if path.exists() else None


def lock_pid(lab):
    """The pid in the lock file, or None."""
    try:
        return int((state_dir(lab) / ".lock").read_text())
    except FileNotFoundError:
        return None


def status(lab):
    return _ask(lab, "status")


def tasks(lab):
    """Each task's state, by name."""
    return {task["name"]: task["state"] for task in _ask(lab, "tasks")}


def journal(lab):
    """(event, pid) of each change of owner."""
    return [(entry["event"], entry["pid"]) for entry in _ask(lab, "log") if entry["event"] != "refused"]


def _ask(lab, command):
    answer = json.loads(lab.fmlock(command, "--json").stdout)
    lab.commands.pop()  # Polling would bury the evidence.
    return answer


def json_in(result):
    """The JSON object in a tool result, around which a harness may put words of its own."""
    return json.JSONDecoder().raw_decode(result, result.index("{"))[0]


def names_pid(text, pid):
    """Line breaks on a screen are allowed for, and pid 4 is not pid 41."""
    return bool(re.search(rf"\bpid\s+{pid}\b", text))


def told(request):
    """What a request adds to the conversation."""
    return "\n".join(message.text for message in request.news)


def running_hooks():
    """The lab has its own PID namespace, so every process in sight is this test's."""
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if {"hook", "-c"} <= set(each.info["cmdline"] or ())]


def wait_until_watched(lab):
    """The turn is over, guard included, and auto-arm alone is left running."""
    until(lambda: status(lab)["watched"] and len(running_hooks()) == 1, "auto-arm to watch")


def wait_until_at_rest(lab):
    """Nothing is in flight or undelivered, and no hook is left that could start a turn."""

    def at_rest():
        now = status(lab)
        return not (now["tasks_in_flight"] or now["wakes_waiting"] or running_hooks())

    until(at_rest, "supervision to come to rest")


def open_owner(lab, claude, **options):
    session = claude.open(**options)
    until(lambda: lock_pid(lab) == session.pid, "the session to take the home")
    return session


def move_to_background(lab, session, move):
    """Move the owner's Claude conversation in one of the `MOVES`."""
    if move == "/background":
        session.send(move)
        until(lambda: session.exited, "the terminal session to end")
    else:
        session.press("Left")
    until(lambda: lock_pid(lab) not in (None, session.pid), "the lock to follow the conversation")


def remove_installation(lab):
    """As far as the hooks can tell. `fmlock` on PATH then stands for a new one."""
    launcher = lab.home / LAUNCHER
    assert sys.executable in launcher.read_text()
    launcher.write_text(launcher.read_text().replace(sys.executable, "/gone/python"))


def change_claude_hook(lab, name, change):
    """Replace each of the project's registrations of one hook with `change(registration)`, a list."""
    path = lab.project / ".claude" / "settings.local.json"
    settings = json.loads(path.read_text())
    groups = [group for event in settings["hooks"].values() for group in event]
    found = [(group, hook) for group in groups for hook in group["hooks"] if f" hook {name}" in hook["command"]]
    assert found, f"{name} is not registered"
    for group, hook in found:
        group["hooks"] = [each for each in group["hooks"] if each is not hook] + change(hook)
    lab.write(path, settings)
