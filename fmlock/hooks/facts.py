"""The facts that core/policy.py asks about at a hook. Each is found when it is first read."""

from functools import cached_property

from fmlock.agents.hooks import NEVER
from fmlock.core.facts import Owner
from fmlock.core.ownership import Decision
from fmlock.errors import GitRefused
from fmlock.firstmate.crew import is_bystander
from fmlock.git import repository
from fmlock.git.checkout import Checkout
from fmlock.hooks.call import HookCall
from fmlock.keeper import visits
from fmlock.lock import idleness, journal
from fmlock.sessions import assignees
from fmlock.settings.values import FIRST_WRITE
from fmlock.state import activity, store
from fmlock.state.record import BACKGROUND, QUEUED, RESENT, SENT

# These are no session's work, and are untracked until the user shares them.
_WRITTEN_BY_INIT = (".fmlock/config.toml", ".worktreeinclude")


class HookFacts:
    """The `Facts` of core/facts.py, which documents each. Without `decision`, the lock is read when a fact needs it."""

    def __init__(self, call: HookCall, decision: Decision | None = None) -> None:
        self._call, self._home, self._decision = call, call.home, decision
        self.is_outside = call.outside
        self.is_firstmates = call.home.layout.is_beside

    @cached_property
    def lock(self) -> Decision:
        return self._decision or self._call.lock.judge(self._call.caller)

    @cached_property
    def owner(self) -> Owner:
        return idleness.OwnerFacts(self._home, self.lock.view)

    @cached_property
    def takes_at_first_write(self) -> bool:
        return self._home.settings.acquire == FIRST_WRITE

    @cached_property
    def is_bystander(self) -> bool:
        call = self._call
        return self.is_firstmates and is_bystander(self._home, call.agent.session_directory(call.system, call.payload))

    @cached_property
    def is_anothers_worktree(self) -> bool:
        return bool(assignees.other_session(self._home, self._call.caller))

    @cached_property
    def has_work(self) -> bool:
        return activity.any_work(self._home)

    @cached_property
    def has_changes(self) -> bool:
        home = self._home
        try:
            checkout = Checkout.around(home.files, home.path)
            changes = repository.Git(checkout, home.system.environ).changes(untracked=True) if checkout else []
        except GitRefused:
            return True
        return any(not (line.startswith("??") and line.endswith(_WRITTEN_BY_INIT)) for line in changes)

    @cached_property
    def was_forced_out(self) -> bool:
        return journal.was_forced_out(self._home, self.lock.view.record, self._call.caller)

    @cached_property
    def is_typed(self) -> bool:
        return self._call.is_typed

    @cached_property
    def is_planning(self) -> bool:
        return self._call.agent.is_planning(self._call.payload)

    @cached_property
    def has_own_work(self) -> bool:
        snapshot = self.lock.snapshot
        if visits.has_work(self._home, self._call.caller.life):
            return True
        return bool(snapshot and visits.has_task(self._home, snapshot))

    @cached_property
    def has_job(self) -> bool:
        snapshot = self.lock.snapshot
        had_job = snapshot is not None and store.read(self._home).of(snapshot).phase == BACKGROUND
        return had_job and self._call.agent.jobs(self._call.payload) != []

    @cached_property
    def lasts_one_turn(self) -> bool:
        return self._call.agent.server_reports_no_end and self._call.caller.shared

    @cached_property
    def expects_wake(self) -> bool:
        call, home, snapshot = self._call, self._home, self.lock.snapshot
        states = activity.wake_states(home, snapshot.tenure.nonce if snapshot else "").values()
        has_news = set(states) & {QUEUED, SENT, RESENT} or activity.any_in_flight(home)
        return bool(has_news or call.ticket) and call.waking != NEVER and not activity.is_away(home)

    @cached_property
    def process_goes_on(self) -> bool:
        return not self._call.agent.is_final(self._call.payload)

    @cached_property
    def has_later_session(self) -> bool:
        return self.lock.has_new_id and self._call.agent.keeps_old_sessions
