"""`fmlock startup run`, `wait` and `report`."""

import click

from fmlock.cli import layout
from fmlock.cli.options import SECONDS, Invocation, common, examples
from fmlock.core.text import duration, quoted
from fmlock.errors import Busy, Misuse
from fmlock.home import trust
from fmlock.home.state_dir import OWNER_WORKER
from fmlock.lock.lock import Lock
from fmlock.lock.refusals import unidentified
from fmlock.startup import local, network
from fmlock.state.record import NETWORK, Report
from fmlock.tasks import network_report
from fmlock.tasks.network_report import DONE, RUNNING, ReportSlot
from fmlock.wakes import delivery


@click.group("startup", epilog=examples("fmlock startup run", "fmlock startup wait", "fmlock startup report --json"))
def startup_command() -> None:
    """Rerun the startup steps, or see the network worker's report."""


@startup_command.command("run", epilog=examples("fmlock trust && fmlock startup run"))
@common
def rerun(run: Invocation) -> None:
    """Run the local steps now, and start the network worker unless it is running."""
    home, caller = run.home, run.caller
    if caller.anchor is None:
        raise unidentified(caller)
    if not trust.is_approved(home):
        raise Misuse(f"the commands in {home.settings_file} are not approved", "The user can run `fmlock trust`.")
    snapshot = Lock(home).check(caller).snapshot
    # There is one lease, so the local steps do not run beside the worker.
    if snapshot and network_report.is_working(home, OWNER_WORKER):
        running = network_report.read(home, OWNER_WORKER, snapshot.tenure.nonce)
        if running and running.state == RUNNING:
            return run.show({"steps": [], "network_started": False}, "The network worker is running already.")
    sections = local.run(home, snapshot) if snapshot else []
    launched = network.launch(home, caller, snapshot, again=True)
    lines = [f"{heading}\n{quoted(output, 4000)}".rstrip() for heading, output in sections]
    lines += ["The network worker has started; `fmlock startup wait` waits for it."] if launched else []
    steps = [{"summary": heading, "output": output} for heading, output in sections]
    return run.show({"steps": steps, "network_started": launched}, "\n".join(lines) or "There are no steps to run.")


def _report(run: Invocation) -> Report | None:
    """The caller's network report. A person, or a reader that has no report of its own, gets the owner's."""
    home, decision = run.home, Lock(run.home).judge(run.caller)
    if not decision.is_owner and run.caller.anchor:
        slot = ReportSlot.of(run.caller, None)
        if report := network_report.read(home, slot.key, slot.tag):
            return report
    return network_report.read(home, OWNER_WORKER, decision.snapshot.tenure.nonce if decision.snapshot else None)


def _show(run: Invocation, report: Report | None) -> None:
    """Print a network report. If it is finished and an agent is calling, also mark it as delivered."""
    if report is None:
        return run.show({"state": "none", "steps": []}, "No network worker has run.")
    rows = [(step.name, layout.tinted(step.result), duration(step.seconds), step.summary) for step in report.steps]
    parts = [network_report.headline(report), layout.table(rows, ("STEP", "RESULT", "TIME", "")) if rows else ""]
    parts += [f"{step.name}:\n{quoted(step.output, 4000)}" for step in report.steps if step.output.strip()]
    run.show(report, "\n".join(filter(None, parts)))
    # An agent that has just read it is not told again.
    if report.state != RUNNING and run.caller.anchor:
        if snapshot := Lock(run.home).judge(run.caller).snapshot:
            delivery.consume(run.home, snapshot, NETWORK, OWNER_WORKER)
        else:
            network_report.take_for_reader(run.home, run.caller)
    return None


@startup_command.command("report", epilog=examples("fmlock startup report"))
@common
def report(run: Invocation) -> None:
    """Show the network worker's report, with each step's time."""
    _show(run, _report(run))


@startup_command.command("wait", epilog=examples("fmlock startup wait --timeout 30"))
@click.option("--timeout", type=SECONDS, help="Give up after this long (default: the worker's own deadline).")
@common
def wait(run: Invocation, timeout: float | None) -> int:
    """Wait for the network worker and show its report. Exits 1 unless every step succeeded."""
    if snapshot := Lock(run.home).judge(run.caller).snapshot:
        delivery.await_inline(run.home, snapshot, NETWORK, [OWNER_WORKER])
    for _ in run.system.tries(float("inf") if timeout is None else timeout, 0.05):
        if (found := _report(run)) is None or found.state != RUNNING:
            _show(run, found)
            return 0 if found is None or found.state == DONE else 1
    raise Busy(f"the network worker is still running after {duration(timeout or 0)}")
