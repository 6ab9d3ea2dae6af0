"""Turning new status lines into wakes, and putting finished tasks away.

A wake is queued and its task's cursor moved in one transaction, so a line wakes exactly once.
"""

import zlib
from contextlib import suppress

from attrs import evolve

from fmlock.core.codec import short_hash
from fmlock.core.text import one_line
from fmlock.core.values import ProcessRef
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome, trust
from fmlock.state import activity, backup, ledger, store, wakes
from fmlock.state.record import QUEUED, TASK, Cursor, Record, Wake
from fmlock.system.files import DIRECTORY, FILE, FileInfo, is_disk_failure
from fmlock.system.logs import OLDER
from fmlock.tasks import listing, network_report
from fmlock.tasks.status_lines import (
    CANCELLED,
    CANCELLING,
    FAILED,
    FINAL_VERBS,
    LOST,
    StatusLine,
    parse_status,
    report,
    run_tag,
)

KEPT_TASKS = 200
# Another program may yet append to a task that it called done, so this many of its newest finished tasks stay in place.
KEPT_IN_PLACE = 10
_NEWS_SECONDS = 7 * 24 * 3600
_CHECKED_BYTES = 256
_MAX_LOOKS = 3
_EVENTS_PER_WAKE = 20


def has_outside_watcher(home: Home) -> bool:
    """Does an approved `watcher` command watch other programs' tasks in this home?"""
    return bool(home.settings.watcher) and not home.layout.is_beside and trust.is_approved(home)


class Outstanding:
    """The tasks and wakes that a turn's end has to wait for. Making one collects all that tasks have reported.

    Auto-arm and the guard both use this, so they agree. `holding` is the session's process if waiting keeps its turn
    open. Then only that session's tasks count, as for a `visitor`.
    """

    def __init__(
        self, home: LockedHome, nonce: str, holding: ProcessRef | None, visitor: ProcessRef | None = None
    ) -> None:
        # Only an outside watcher knows whether it has reported a task's last line, so such a task counts while its
        # .meta exists.
        outside = has_outside_watcher(home)
        with suppress(StateError):  # `collect` meets the same error
            ledger.replay(home)
        for _ in range(_MAX_LOOKS):
            # Tasks first: one that ends meanwhile is then either still listed here or among the wakes, never neither.
            self.tasks = [
                task
                for task in listing.unsettled(home)
                if task.in_flight or (outside and not task.is_own and task.verb != CANCELLED)
            ]
            self.unread = collect(home)
            pending = wakes.pending(home, nonce)
            # If an owed run is missing, an `rm` hid its task from the listing and `collect` has put it back: look
            # again.
            seen = {*(task.run for task in self.tasks), *(each.wake.run for each in pending)}
            if seen.issuperset(store.owed_runs(home)):
                break
        self.wakes = wakes.for_visitor(pending, visitor)
        self.network = activity.has_network_worker(home)
        if holding or visitor:
            starter = activity.starter_tag(holding or visitor)
            self.tasks = [task for task in self.tasks if task.starter == starter]
            self.wakes = [each for each in self.wakes if each.wake.kind != TASK or each.wake.starter == starter]
            self.network = self.unread = False

    @property
    def needs_watcher(self) -> bool:
        """Is anything still running, unread or queued, and so in need of a watcher?"""
        queued = any(each.state == QUEUED for each in self.wakes)
        return bool(self.tasks or self.network or self.unread or queued)


def collect(home: LockedHome) -> bool:
    """Queue wakes for the tasks' new status lines, and put finished tasks away.

    Returns whether there is more to read, so that another look should follow soon.
    """
    network_report.notice_lost_worker(home)
    has_failed = False
    try:
        ledger.replay(home)
    except StateError as error:
        has_failed = is_disk_failure(error)
    names = activity.unsettled_tasks(home)
    try:
        with store.transaction(home) as record:
            more = _read_all(home, record, names)
    except StateError as error:
        if home.still_holds() and not is_disk_failure(error):
            raise
        return True  # no cursor has moved, so the next look reads the same lines
    with suppress(StateError):  # the next look tidies again, and no wake depends on it
        _tidy(home)
    return more or has_failed


def _read_all(home: LockedHome, record: Record, names: list[str]) -> bool:
    """Read these tasks' new status lines, and report tasks that lost their runner.

    Returns whether more is to be read.
    """
    outside, more, troubles = has_outside_watcher(home), False, {}
    for name in names:
        try:
            task = listing.describe(home, name)
            if task and task.state == listing.LOST and task.verb not in FINAL_VERBS:
                if ledger.has_result_or_live_runner(home, task.run):
                    more = True
                    continue
                if task.verb == CANCELLING:
                    report(home, name, CANCELLED, "on request", run_tag(task.run))
                else:
                    report(home, name, FAILED, _lost_note(home, task), LOST + run_tag(task.run))
            own = task if task and task.is_own else None
            if own or not ((outside and task) or wakes.is_full(home)):
                more |= _read_new_lines(home, record, name, own)
        except StateError as error:  # one bad task must not hide the others
            if is_disk_failure(error):
                more = True
            else:
                troubles[name] = error.fact
    _report_troubles(home, record, troubles)
    return more


def _lost_note(home: Home, task: listing.Task) -> str:
    """The status note for a task whose runner vanished."""
    note = "lost: its process vanished without a result"
    if task.run in listing.marked(home):
        note += f"; what it started may still run, and `fmlock tasks cancel {task.name}` ends that"
    return note


def _report_troubles(home: Home, record: Record, troubles: dict[str, str]) -> None:
    """Queue one wake when a task's files become unusable, and no other while they stay so."""
    keys = {name: short_hash(name) for name in sorted(troubles)[:1000]}
    told, record.troubled = record.troubled, list(keys.values())
    if fresh := [one_line(troubles[name], 400) for name, key in keys.items() if key not in told]:
        headline = "Some task files cannot be used, so those tasks cannot wake you until that is fixed."
        record.enqueue(wakes.new(home, TASK, "", headline, "\n".join(fresh)))


def _read_new_lines(home: Home, record: Record, task: str, own: listing.Task | None) -> bool:
    """Queue a wake for the task's new lines, and move its cursor. Returns whether the last line may be half written."""
    files, state = home.files, home.state
    cursor = record.cursors.get(task) or Cursor()
    is_known = task in record.cursors and not cursor.vanished
    meta, status = files.info(state.task_meta(task)), files.info(state.task_status(task))
    status = status or FileInfo(FILE, size=0, inode=0, modified=0.0)
    moved = evolve(cursor, status_modified=status.modified, meta_modified=meta.modified if meta else 0.0)
    # A new task with the same name and the same status text shows only in both files' modification times.
    is_new_task = cursor.finished and meta and status.size == cursor.status_size and _both_changed(cursor, moved)
    offset = cursor.offset if not is_new_task and _checksum(home, task, cursor.offset) == cursor.checksum else 0
    start = max(offset, status.size - listing.STATUS_BYTES)
    data = files.read_part(state.task_status(task), start, max(0, status.size - start)) or b""
    last = data[data.rfind(b"\n") + 1 :]
    settling = bool(meta and last and abs(home.system.now() - status.modified) < home.system.timeouts.line_end)
    # Leave an unfinished last line unread: it may be the start of an event, however long its writer pauses.
    if settling or (len(last) < _CHECKED_BYTES and not parse_status(last)):
        data = data[: len(data) - len(last)]
    end = start + len(data)
    events = parse_status(data.partition(b"\n")[2] if start > offset else data, own.run if own else "")
    old = not (own or is_known) and events and events[-1].verb in FINAL_VERBS and _is_old_news(home, status.modified)
    news = [event for event in events if event.wakes and not old]
    if start > offset and not old:
        news.insert(0, StatusLine("skipped", f"{start - offset:,} bytes of status lines, over the limit"))
    moved = evolve(
        moved,
        offset=end,
        checksum=_checksum(home, task, end),
        serial=cursor.serial + bool(news),
        finished=events[-1].verb in FINAL_VERBS if events else bool(offset) and cursor.finished,
        status_size=-1 if settling else status.size,
        is_own=own is not None,
        vanished=meta is None,
    )
    if news:
        record.enqueue(_wake(home, task, news, own, f"{cursor.serial} {moved.meta_modified}"))
    record.cursors[task] = moved
    if meta is None:
        _drop_vanished(home, record)
    elif own and moved.finished and events and not moved.serial:  # no wake's delivery will drop this run
        record.runs.pop(own.run, None)
    return settling


def _drop_vanished(home: Home, record: Record) -> None:
    """Keep the cursors of only the latest tasks that vanished and left their status behind."""
    vanished = [task for task, cursor in record.cursors.items() if cursor.vanished]
    left = [task for task in vanished if home.files.exists(home.state.task_status(task))]
    kept = sorted(left, key=lambda task: record.cursors[task].status_modified)[-KEPT_TASKS:]
    for task in set(vanished).difference(kept):
        del record.cursors[task]


def _is_old_news(home: Home, finished: float) -> bool:
    """Did another program's task end too early to deserve a wake?

    That is well before fmlock was first used here, or long ago with nobody to look.
    """
    first_use = home.files.info(home.state.mutex)
    return finished < max(first_use.modified - 3600 if first_use else 0, home.system.now() - _NEWS_SECONDS)


def _both_changed(old: Cursor, new: Cursor) -> bool:
    return old.status_modified != new.status_modified and old.meta_modified != new.meta_modified


def _checksum(home: Home, task: str, offset: int) -> int:
    """The CRC of the status file's bytes just before `offset`, by which a rewritten file is noticed."""
    if not 0 <= offset < 2**62:
        return -1
    start = max(0, offset - _CHECKED_BYTES)
    return zlib.crc32(home.files.read_part(home.state.task_status(task), start, offset - start) or b"")


def _wake(home: Home, task: str, news: list[StatusLine], own: listing.Task | None, position: str) -> Wake:
    """Build the wake for a task's new status lines. `position` goes into its id, so the same lines give the same id."""
    name = one_line(task, 80)
    if own:
        headline = f'Task "{name}" {one_line(str(news[-1]))}. Whole log: `fmlock tasks log {name}`.'
        detail = listing.log_end(home, task, wakes.OUTPUT_CHARACTERS) or backup.result_of(home, own.run).output
    else:
        headline = f'Task "{name}" reports {news[-1].verb}.'
        earlier = [f"({len(news) - _EVENTS_PER_WAKE} earlier lines)"] if len(news) > _EVENTS_PER_WAKE else []
        detail = "\n".join(earlier + [one_line(str(event), 1000) for event in news[-_EVENTS_PER_WAKE:]])
    wake = wakes.new(
        home, TASK, task, headline, detail, id=short_hash(task) + short_hash(position + (own.run if own else ""))
    )
    if own is None:
        return wake
    # Only a result settles its run: a task that says it is blocked is still owed one.
    is_result = any(each.verb in FINAL_VERBS for each in news)
    return evolve(wake, starter=own.starter, run=own.run if is_result else "")


def _put_away(home: LockedHome, names: list[str]) -> None:
    """Move these tasks' files to the folder of finished tasks, and drop their cursors."""
    files, state, moved = home.files, home.state, []
    files.make_directory(state.finished, parents=False)
    # The .meta goes first: without it the task is over, whatever a crash leaves of the rest.
    for task in names:
        with suppress(StateError):  # one bad task must not hold up the others
            files.rename(state.task_meta(task), state.finished_meta(task))
            moved.append(task)
    files.sync_directory(state.tasks)
    with store.transaction(home) as record:
        for task in moved:
            with suppress(StateError):
                files.rename(state.task_status(task), state.finished_status(task))
                files.remove(state.task_runner(task))
                del record.cursors[task]


def forget(home: LockedHome, task: str) -> None:
    """Delete what is kept of a finished task."""
    state = home.state
    # A task in flight may have the name again, and the log with it.
    logs = () if home.files.info(state.task_meta(task)) else (state.task_log(task), state.task_log(task) + OLDER)
    for path in (*logs, state.finished_meta(task), state.finished_status(task)):
        if (found := home.files.info(path)) and found.kind != DIRECTORY:
            home.files.remove(path)


def _tidy(home: LockedHome) -> None:
    """Move finished tasks out of the folder that hooks read, and delete the oldest."""
    files, state, cursors = home.files, home.state, store.read(home).cursors
    done = [task for task, cursor in cursors.items() if cursor.finished and not cursor.vanished]
    due = [task for task in done if cursors[task].is_own]
    # Firstmate's own teardown needs a task's files, and removes them.
    if not home.shares_state:
        theirs = [task for task in done if not cursors[task].is_own]
        due += sorted(theirs, key=lambda task: cursors[task].status_modified)[:-KEPT_IN_PLACE]
    if due := [task for task in due if activity.is_settled(home, task, cursors[task])]:
        _put_away(home, due)

    def modified(task: str) -> float:
        found = files.info(state.finished_status(task))
        return found.modified if found else 0.0

    finished = {name.rpartition(".")[0] for name in files.names(state.finished)}
    if len(finished) > KEPT_TASKS:
        for task in sorted(finished, key=modified)[:-KEPT_TASKS]:
            forget(home, task)
