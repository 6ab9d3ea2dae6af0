"""The detached watcher, for a harness whose hooks must return at once, and that is woken by a command."""

from fmlock.core.values import Snapshot
from fmlock.harnesses import by_name
from fmlock.harnesses.hooks import AUTO_ARM, BY_COMMAND
from fmlock.home import Home, hook_log, pid_files
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.supervision.watcher import Target, Watch, run
from fmlock.system.commands import Command, Tail
from fmlock.system.machine import System

_WAKE_COMMAND_SECONDS = 30.0


def detach(home: Home, target: Target) -> None:
    system, arguments = home.system, ["_watcher", *home.as_arguments(), target.to_json()]
    with Lock(home).fenced(target.snapshot) as held:
        path, nonce = home.state.watcher, target.snapshot.tenure.nonce
        pid_files.announce(held, path, nonce, start=lambda keep: system.spawner.detach(arguments, keep=keep))


def give(home: Home, harness: str, executable: str, session: str, text: str) -> str:
    """Returns what went wrong, if anything."""
    argv, tail = by_name(harness).wake_command(executable, session, text), Tail(300)
    until = home.system.monotonic() + _WAKE_COMMAND_SECONDS
    outcome = Command(argv, cwd=home.path, environ=home.system.environ, output=tail, until=until).wait()
    return "" if outcome.succeeded else f"its wake command failed ({outcome.describe()}): {tail.text}"


def _session_now(home: Home, snapshot: Snapshot) -> str:
    """The id may have changed since the launch, though never the tenure."""
    owner = read_lock(home).tenured
    return owner.session if owner and snapshot.matches(owner) else snapshot.session


def watch_and_give(watch: Watch, target: Target) -> None:
    reason = ""
    try:
        # A wake that could not be given stays marked as sent, so the next watch tries it once more and no further.
        while (ending := run([watch])[watch]).wake:
            session = _session_now(watch.home, target.snapshot)
            if not (fault := give(watch.home, target.harness, target.executable, session, ending.wake)):
                break
            hook_log.leave(watch.home, AUTO_ARM, fault)
            reason, watch = fault, Watch(watch.home, target)
        reason = ending.reason if ending.wake else reason or ending.reason
    except Exception as error:  # nobody sees this process's output
        hook_log.leave(watch.home, AUTO_ARM, str(error), hook_log.FAILED)
    else:
        hook_log.leave(watch.home, AUTO_ARM, reason)


def main(arguments: list[str]) -> int:
    home, target = Home.from_arguments(arguments, System()), Target.from_json(arguments[3])
    assert target.waking == BY_COMMAND
    watch_and_give(Watch(home, target), target)
    return 0
