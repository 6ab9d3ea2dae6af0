"""Running the approved steps of the settings, in order and under one deadline."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from fmlock.core.text import one_line
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, Fenced
from fmlock.home import Home
from fmlock.lock import lease
from fmlock.lock.lock import Lock
from fmlock.settings.values import Step
from fmlock.state.record import StepResult
from fmlock.system.commands import Command, Tail
from fmlock.system.supervisor import TIMED_OUT
from fmlock.tasks.network_report import FAILED, OK, SKIPPED, TIMEOUT

OUTPUT_BYTES = 8000


def run_steps(home: Home, snapshot: Snapshot | None, steps: Sequence[Step], until: float) -> Iterator[StepResult]:
    """Run the steps in order, and yield each result.

    Without a snapshot, mutating steps are skipped. Raises Fenced once the tenure is over.
    """
    for step in steps:
        name = one_line(step.label, 60)
        if snapshot and not Lock(home).lasts(snapshot):
            raise Fenced(snapshot, None)
        if step.mutates and snapshot is None:
            yield StepResult(name, SKIPPED, "skipped: only the owner runs a mutating step")
        elif home.system.monotonic() >= until:
            yield StepResult(name, TIMEOUT, "skipped: the deadline had passed")
        else:
            yield _run_when_free(home, snapshot, step, name, until)


def _run_when_free(home: Home, snapshot: Snapshot | None, step: Step, name: str, until: float) -> StepResult:
    """Run a step, retrying until the deadline while the lease or the mutex is busy."""
    for _ in home.system.tries(until - home.system.monotonic(), 0.2):
        try:
            return _run(home, snapshot, step, name, until)
        except Busy as refusal:  # raised only before the command starts
            fact = refusal.fact
    return StepResult(name, TIMEOUT, f"skipped: {fact}")


def _run(home: Home, snapshot: Snapshot | None, step: Step, name: str, until: float) -> StepResult:
    """Run one step's command, under a lease if the step mutates."""
    tail = Tail(OUTPUT_BYTES)
    leased = snapshot if step.mutates else None
    with lease.hold(home, leased, until) if leased else nullcontext(()) as keep:
        # What a mutating step left running would go on mutating after the lease.
        command = Command(
            step.command,
            cwd=home.path,
            environ=home.system.environ,
            output=tail,
            until=until,
            keep=keep,
            sweep=step.mutates,
            mark=lease.mark_of(leased.tenure.nonce, until) if leased else "",
        )
        outcome = command.wait()
    result = OK if outcome.succeeded else TIMEOUT if outcome.how == TIMED_OUT else FAILED
    return StepResult(name, result, outcome.describe(), round(outcome.seconds, 3), tail.text)
