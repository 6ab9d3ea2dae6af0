"""The detached watcher, for a harness whose hooks must return at once, and that is woken by a command."""

from fmlock.agents import by_name
from fmlock.agents.hooks import AUTO_ARM
from fmlock.home import Home
from fmlock.lock.reading import read_lock
from fmlock.state import hook_log
from fmlock.system.commands import Command, Tail
from fmlock.system.machine import System
from fmlock.wakes import watcher
from fmlock.wakes.watch_values import WakeTarget
from fmlock.wakes.watcher import Watch

_WAKE_COMMAND_SECONDS = 30.0


def run_wake_command(home: Home, harness: str, executable: str, session: str, text: str) -> str:
    """Run the wake command. Returns what went wrong, if anything."""
    argv, tail = by_name(harness).wake_command(executable, session, text), Tail(300)
    until = home.system.monotonic() + _WAKE_COMMAND_SECONDS
    outcome = Command(argv, cwd=home.path, environ=home.system.environ, output=tail, until=until).wait()
    return "" if outcome.succeeded else f"its wake command failed ({outcome.describe()}): {tail.text}"


def _session_now(watch: Watch, target: WakeTarget) -> str:
    """The session's id, which may have changed within its tenure."""
    if watch.snapshot is None:
        return target.standing.session
    owner = read_lock(watch.home).tenured
    return owner.session if owner and watch.snapshot.matches(owner) else watch.snapshot.session


def _watch_and_give(watch: Watch, target: WakeTarget) -> str:
    """Watch the home, and deliver its wake through the wake command. Returns why the watch ended."""
    fault = ""
    while (ending := watcher.run([watch])[watch]).wake:
        fault = run_wake_command(
            watch.home, target.harness, target.executable, _session_now(watch, target), ending.wake
        )
        if not (fault and watch.snapshot):
            return ending.reason
        # A wake that could not be given stays marked as sent, so the next watch tries it once more and no further.
        hook_log.write(watch.home, AUTO_ARM, fault)
        watch.start_over(watch.snapshot)
    return fault or ending.reason


def main(arguments: list[str]) -> int:
    """The entry point of `fmlock _watch`."""
    home, target = Home.from_arguments(arguments, System()), WakeTarget.from_json(arguments[3])
    watch = Watch(home, target)
    try:
        if watch.snapshot is None:
            home.enter()
            with home.mutex():  # wait until our parent has written our pid file
                pass
        reason = _watch_and_give(watch, target)
    except Exception as error:  # nobody sees this process's output
        hook_log.write(watch.home, AUTO_ARM, str(error), hook_log.FAILED)
    else:
        if watch.snapshot:  # the hook log is only about the owner's watcher
            hook_log.write(watch.home, AUTO_ARM, reason)
    return 0
