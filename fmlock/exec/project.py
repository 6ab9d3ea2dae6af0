"""Holding the home for one command."""

from collections.abc import Callable, Sequence

from fmlock.core.identity import Caller
from fmlock.core.values import DEAD, EXEC, Process, Snapshot
from fmlock.errors import Fenced, FmlockError, Unidentified
from fmlock.exec.command import PendingCommand, become, shown
from fmlock.home import Home, ports
from fmlock.lock import delegates
from fmlock.lock.lock import Lock
from fmlock.lock.refusals import describe_owner, how_it_was_lost
from fmlock.state.record import Delegate


def run_holding_home(home: Home, caller: Caller, argv: Sequence[str], wait: float, tell: Callable[[str], None]) -> int:
    """Acquire the home, run the command, and release the home. Returns what `PendingCommand.run` does.

    If the caller already owns the home, this process is replaced by the command instead.
    """
    lock, environ = Lock(home), ports.task_variables(home)
    decision = lock.check(caller)
    if decision.is_owner:
        if snapshot := decision.snapshot:
            delegates.appoint(home, snapshot, Delegate(home.system.processes.ref(home.system.own_pid())))
        become(argv, environ)
    if caller.hidden:
        # A sandbox's pids mean nothing outside it, and the keeper would die with the sandbox.
        raise lock.refusal(decision)
    wait = lock.patience(caller, wait)
    with PendingCommand(argv, environ) as command:
        holder = _command_as_caller(home, command.pid, argv)
        if wait and decision.view.liveness != DEAD:
            tell(f"waiting up to {wait:g}s for {home.path}, which is owned by {describe_owner(home, decision.view)}")
        snapshot = lock.acquire(holder, wait=wait).snapshot
        assert snapshot  # a process this new is in no legacy lock
        try:
            return command.run()
        finally:
            _release(home, holder, snapshot, tell)


def _command_as_caller(home: Home, pid: int, argv: Sequence[str]) -> Caller:
    """The command's process as a `Caller`, in whose name the lock is acquired."""
    processes = home.system.processes
    process = processes.live_process(pid)
    if process is None:
        raise Unidentified("the process table does not show the command", "In a container, mount its own /proc.")
    described = Process(pid, process.parent, process.start, argv[0], argv=(shown(argv),), terminal=process.terminal)
    return Caller(EXEC, process.ref(processes.place), proven=True, run=(described,))


def _release(home: Home, holder: Caller, snapshot: Snapshot, tell: Callable[[str], None]) -> None:
    """Release the home after the command, and report if it was lost meanwhile.

    Never raises, since the exit status is the command's. Anyone can reclaim a dead holder's lock anyway.
    """
    try:
        Lock(home).end_tenure(snapshot, "the command ended")
    except Fenced:
        # Usually a waiter has just reclaimed the lock, which is not worth reporting.
        if loss := how_it_was_lost(home, holder, "it"):
            tell(f"the command lost {home.path} while it ran{loss}")
    except FmlockError as error:
        tell(f"the command has ended, and its lock is left stale: {error.fact}")
