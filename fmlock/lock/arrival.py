"""What happens when a home changes hands: its uncommitted work is saved, and the new owner is told of it.

Such a tenure has an `Arrival` in the record before the lock change is committed. Saving can take longer than the mutex
may be held, so it follows the commit, and no hook lets the new owner write before `save_previous_work` has returned.
Whoever made the commit calls that at once, unless it is about to wake the new owner. In that case, or if it is killed
first, the new owner's next hook finds the arrival and saves the work.
"""

from contextlib import suppress

from attrs import evolve

from fmlock.core.lockfiles import LockView
from fmlock.core.text import comma_list, count, listing, one_line
from fmlock.core.values import DEAD, EXEC, Binding, Snapshot
from fmlock.errors import GitRefused, StateError
from fmlock.git.checkout import Checkout
from fmlock.home import Home, LockedHome
from fmlock.lock import queue, updates
from fmlock.lock.fence import fenced
from fmlock.saves.commits import Saves, UncommittedWork
from fmlock.state import activity, receipts, store
from fmlock.state.record import BY_QUEUE, BY_TAKEOVER, BY_TURN, WAS_FREE, Arrival, Cause, History, by_author
from fmlock.system.own_command import typed_command

_MAX_AUTHORED_PATHS, _MAX_SESSIONS = 1000, 20


def _put(home: LockedHome, owner: Binding, arrival: Arrival) -> None:
    with store.transaction(home) as record:
        record.put(owner, evolve(record.of(owner), arrival=arrival))


def _conversation(owner: Binding) -> str:
    """A name for the owner's conversation. Unlike `owner.key`, it always changes with the session id."""
    return f"{owner.key} {owner.session}"


def announce(home: LockedHome, view: LockView, owner: Binding, cause: Cause) -> None:
    """Record the new owner's arrival, if there is anything to save or to tell.

    Call it before committing the lock change. `view` is the lock that is being replaced.
    """
    last = view.binding or (view.record.replaced if view.record and not view.pid else None)
    arrival = Arrival(cause, displaced=view.liveness != DEAD)
    if last and last.key != owner.key:
        who = f"`{one_line(last.command, 40)}`" if last.harness == EXEC else one_line(last.harness, 40)
        who += f" (pid {last.life.pid})" if last.proven or last.pooled else f" session {last.session[:8]}"
        started = arrival.displaced and activity.has_started_up(home, last.snapshot())
        arrival = evolve(arrival, previous=last.key, name=who, started=_conversation(last) if started else "")
    elif not last and view.pid not in (0, owner.anchor.pid):
        arrival = evolve(arrival, previous=str(view.pid), name=f"pid {view.pid}")
    if cause != WAS_FREE or (arrival.previous and Checkout.around(home.files, home.path)):
        _put(home, owner, arrival)
        receipts.prepare(home, owner.tenure.nonce)


def carry_over(home: LockedHome, view: LockView, owner: Binding) -> None:
    """Copy an unfinished arrival to a session's new tenure.

    A session that released the home before its predecessor's work was saved, and then returns, still owes that save.
    """
    last = view.binding or (view.record.replaced if view.record else None)
    if last and last.key == owner.key and (owed := read(home, last)) and not owed.secured:
        _put(home, owner, evolve(owed, cause=WAS_FREE))
        receipts.prepare(home, owner.tenure.nonce)


def read(home: Home, owner: Binding) -> Arrival | None:
    """The owner's pending arrival, or None if there is nothing to save or to tell."""
    arrival = store.read(home).of(owner).arrival
    return None if arrival is None or receipts.is_given(home, owner.tenure.nonce) else arrival


def save_previous_work(home: Home, snapshot: Snapshot) -> Arrival | None:
    """Save the previous owner's uncommitted work, unless that is done, and return the pending arrival with its report.

    A save that fails is reported in the result. Raises Fenced if the tenure has ended.
    """
    arrival = read(home, snapshot)
    if arrival is None or arrival.secured:
        return arrival
    saves, history = Saves.of(home) if arrival.previous else None, store.read(home).history
    work, lines = None, list[str]()
    trouble = "this is not a git repository" if arrival.displaced and arrival.previous else ""
    try:
        if saves:
            work, trouble = saves.gather(), ""
            lines, history = _describe_changes(saves, work, history, arrival, snapshot.key)
    except (GitRefused, StateError) as error:
        trouble = error.fact
    with fenced(home, snapshot) as held:
        # Another hook of the new owner may have finished first, and what we gathered may then hold its writes.
        if (now := read(held, snapshot)) is None or now.secured:
            return now
        summary = ""
        try:
            if saves and work and len(work.paths) > len(work.skipped):
                save = saves.keep(work, f"Left uncommitted by {arrival.name}")
                number, fmlock = count(len(work.paths) - len(work.skipped), "file"), typed_command(home.system.environ)
                summary = f"Saved the uncommitted work in {number}; `{fmlock} saved restore {save.id}` brings it back."
        except GitRefused as error:
            trouble = error.fact
        if trouble:
            summary = f"Uncommitted work was NOT saved: {one_line(trouble, 200)}."
        elif work and work.skipped:
            names = [f"{one_line(path, 60)} ({why})" for path, why in work.skipped]
            summary += f" NOT saved: {comma_list(names, 3)}."
        returns = _left_by(history, snapshot.key)[1] == _conversation(snapshot)
        report = "\n".join(filter(None, [summary.strip(), *lines])) if saves else ""
        arrival = evolve(arrival, secured=True, returns=returns, report=report, summary=summary.strip())
        with suppress(StateError), store.transaction(held):  # on a full disk it is told all the same
            _update_history(held, history, arrival, work, snapshot.key)
            _put(held, snapshot, arrival)
    return arrival


def _describe_changes(
    saves: Saves, work: UncommittedWork, history: History, arrival: Arrival, key: str
) -> tuple[list[str], History]:
    """Describe who left each uncommitted file, and what has changed since the session with this key left.

    Returns the lines of the report, and the history with its authors updated.
    """
    touched = _changed(saves, history.tree, work) if history.authors and work.paths else None
    last = (arrival.previous, arrival.name)
    known = {path: (each.key, each.name) for each in history.authors for path in each.paths}
    authors = {path: last if touched is None or path in touched else known.get(path, last) for path in work.paths}
    lines = []
    for each in by_author(authors)[:3]:
        heading = "this session" if each.key == key else f"{each.name}; keep its changes unless the user says otherwise"
        lines += [f"Left uncommitted by {heading}:", listing(list(each.paths))]
    if tree := _left_by(history, key)[0]:
        if (changed := _changed(saves, tree, work)) is None:
            lines.append("Any file may have changed since this session last had the project.")
        elif changed:
            lines.append("Changed since this session last had the project, so read before you edit:")
            lines.append(listing(list(changed)))
    return lines, evolve(history, authors=by_author(dict(list(authors.items())[:_MAX_AUTHORED_PATHS])))


def _changed(saves: Saves, tree: str, work: UncommittedWork) -> dict[str, str] | None:
    """The paths that differ between `tree` and `work`. None if git has pruned `tree`."""
    try:
        return saves.differences(tree, work.tree)
    except GitRefused:
        return None


def _left_by(history: History, key: str) -> tuple[str, str]:
    """The tree that the session left, and its conversation if that had completed startup."""
    return next(((tree, started) for each, tree, started in history.left if each == key), ("", ""))


def _update_history(
    home: LockedHome, history: History, arrival: Arrival, work: UncommittedWork | None, key: str
) -> None:
    """Store the hand-over in the record's history: the current tree, and the tree that the previous owner left."""
    left = [each for each in history.left if each[0] not in (key, arrival.previous)][-_MAX_SESSIONS:]
    # Record the tip from before unreported landings, so that the previous owner sees those files as changed if it
    # returns. Only the new owner gets the landings' notices.
    seen = (updates.tip_last_seen(home) or work.tree) if work else ""
    left += [(arrival.previous, seen, arrival.started)] if arrival.previous else []
    with store.transaction(home) as record:
        record.history = evolve(history, tree=work.tree if work else history.tree, left=tuple(left))


def tell(home: Home, snapshot: Snapshot) -> Arrival | None:
    """Like `save_previous_work`, but also mark the arrival as told and stop the new owner's wait in the queue.

    For a caller that shows the result to the new owner. In a hook, the mark is made only once the answer is out.
    """
    if (arrival := save_previous_work(home, snapshot)) is None:
        return None
    if queue.ticket_of(home, snapshot.life, snapshot.session):
        with fenced(home, snapshot) as held:
            queue.stop_waiting(held, snapshot.life, snapshot.session)
    with suppress(StateError):
        receipts.prepare(home, snapshot.tenure.nonce)  # a wipe may have deleted the receipt's draft
    receipts.give(home, snapshot.tenure.nonce)
    return arrival


def headline(arrival: Arrival, place: str) -> str:
    """The line that tells a session that it owns `place`, and how it got it."""
    how = {
        BY_QUEUE: ", for which it was queued",
        BY_TURN: f", since {arrival.name} was idle",
        BY_TAKEOVER: f", taken over from {arrival.name}" if arrival.displaced else "",
    }
    return f"fmlock: this session now owns {one_line(place, 300)}{how.get(arrival.cause, '')}."
