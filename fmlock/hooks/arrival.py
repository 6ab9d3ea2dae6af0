"""Taking the home from a hook, and telling the session how that went."""

from fmlock.core.ownership import VACANT
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, FmlockError, NotOwner, StateError, Unidentified
from fmlock.harnesses.base import Reply
from fmlock.hooks.call import Call
from fmlock.lock import journal
from fmlock.lock.lock import Standing
from fmlock.settings import FIRST_WRITE
from fmlock.startup import digest
from fmlock.supervision import activity

LEGACY_OWNER = (  # fm-remove-legacy-lock-compat
    "fmlock: this session may write here, through a lock that names only pid {pid}, another session's process. "
    "Startup steps, tasks and wakes are off until the user runs `fmlock takeover` for this session."
)


def waits_for_first_write(call: Call, standing: Standing) -> bool:
    return standing.rule is VACANT and call.home.settings.acquire == FIRST_WRITE


def was_evicted(call: Call, standing: Standing) -> bool:
    """A person has just forced this session out. It may come back at their next prompt, and not by itself."""
    record = standing.view.record
    if not (record and record.cause == journal.FORCED):
        return False
    if record.replaced:
        return journal.is_callers(record.replaced.anchor, record.replaced.session, call.caller)
    forced = [entry for entry in journal.recall(call.home) if entry.event == journal.FORCED]
    return bool(forced) and forced[-1].displaces(call.caller)


def take_home(call: Call, *, inherits: tuple[str, ...] = (), restart: bool = False) -> tuple[Reply, FmlockError | None]:
    """What to tell the session, and the refusal if there was one. With `restart`, completed startup runs again."""
    try:
        grant = call.lock.acquire(call.caller, inherits=inherits, upgrade=True)
        if grant.snapshot is None:
            return Reply("owner of a legacy lock", LEGACY_OWNER.format(pid=grant.pid)), None
        return settle_in(call, grant.snapshot, restart=restart), None
    except (NotOwner, Unidentified, Busy, StateError) as refusal:
        if isinstance(refusal, Busy | StateError) and call.lock.judge(call.caller).is_owner:
            raise  # it has the home, and something else failed
        return read_only(call, refusal), refusal


def settle_in(call: Call, snapshot: Snapshot, *, restart: bool = False) -> Reply:
    call.lock.restore_keeper(snapshot)
    run_steps = restart or not activity.has_started_up(call.home, snapshot)
    told = digest.for_owner(call.home, call.caller, snapshot, run_steps=run_steps, limit=call.dialect.context_limit)
    return Reply("owner: ran startup" if run_steps else "owner: repeated the digest", told.text, told.notice)


def read_only(call: Call, refusal: FmlockError) -> Reply:
    told = digest.for_reader(call.home, call.caller, str(refusal), limit=call.dialect.context_limit)
    return Reply(f"read-only: {refusal.fact}", told.text, told.notice)
