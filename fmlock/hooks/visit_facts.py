"""What the policy asks of a home that the session visits or has left."""

from fmlock.core.codec import short_hash
from fmlock.core.ownership import Decision
from fmlock.core.values import Snapshot
from fmlock.errors import GitRefused
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.home import store
from fmlock.home.record import BACKGROUND
from fmlock.hooks.call import HookCall
from fmlock.supervision import visits

_OF_INIT = (".fmlock/config.toml", ".worktreeinclude")  # no session's work, and untracked until the user shares them


def holds(call: HookCall, fact: str, decision: Decision) -> bool:
    """Those of policy.FACTS that only such a home raises."""
    home = call.home
    snapshot = decision.snapshot
    if fact == "job_running":
        return bool(snapshot and _has_job(call, snapshot))
    if fact != "unsaved":
        return visits.has_work(home, call.caller.life) or bool(snapshot and visits.has_task(home, snapshot))
    try:
        checkout = Checkout.around(home.files, home.path)
        changes = Git(checkout, home.system.environ).changes(untracked=True) if checkout else []
        return any(not (line.startswith("??") and line.endswith(_OF_INIT)) for line in changes)
    except GitRefused:
        return True


def _has_job(call: HookCall, snapshot: Snapshot) -> bool:
    facts, jobs = store.read(call.home).of(snapshot), call.agent.jobs(call.payload)
    if any(short_hash(each) in facts.commands for each in jobs or ()):
        visits.mark(call.home, snapshot, BACKGROUND)  # for the next prompt, which lists no jobs
        return True
    return facts.phase == BACKGROUND and jobs != []
