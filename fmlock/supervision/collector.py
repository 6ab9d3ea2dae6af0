"""Turning new status lines into wakes, and putting finished tasks away.

The wake is written before the cursor moves, and its id follows from the cursor. After a crash between the
two, the same lines give the same wake again.
"""

import zlib
from contextlib import suppress

from attrs import evolve

from fmlock.core.codec import short_hash
from fmlock.core.text import one_line
from fmlock.core.values import ProcessRef
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome, activity, ledger, store, trust
from fmlock.home.activity import QUEUED, Cursor
from fmlock.lock.reading import read_lock
from fmlock.supervision import network_report, tasks, wakes
from fmlock.supervision.status_lines import (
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
from fmlock.system.files import DIRECTORY, FILE, FileInfo, may_pass
from fmlock.system.logs import OLDER

KEPT_TASKS = 200
# Another program may yet add to a task that it called done, so its newest stay where it left them.
KEPT_IN_PLACE = 10
# Each wake is synced to disk, and everyone else waits for the mutex meanwhile.
_WAKES_AT_ONCE = 100
_NEWS_SECONDS = 7 * 24 * 3600
_CHECKED_BYTES = 256
_LOOKS = 3
_EVENTS_PER_WAKE = 20


def has_outside_watcher(home: Home) -> bool:
    return bool(home.settings.watcher) and not home.state.beside_firstmate and trust.is_approved(home)


class Need:
    """What a turn's end has to wait for, once all that tasks have reported is collected. Auto-arm and the guard agree.

    `holding` is the session's process if waiting keeps its turn open. Then only its own tasks count,
    as for a `visitor`.
    """

    def __init__(
        self, home: LockedHome, nonce: str, holding: ProcessRef | None, visitor: ProcessRef | None = None
    ) -> None:
        # Only an outside watcher knows whether it has reported a task's last word, so the .meta alone counts.
        outside = has_outside_watcher(home)
        with suppress(StateError):  # `collect` meets it again
            _put_back_deleted(home)
        for _ in range(_LOOKS):
            # Tasks first: one that ends meanwhile is then either still listed here or among the wakes, never neither.
            self.tasks = [
                task
                for task in tasks.unsettled(home)
                if task.in_flight or (outside and not task.is_own and task.verb != CANCELLED)
            ]
            self.unread = collect(home)
            pending = wakes.pending(home, nonce)
            # Otherwise an `rm` hid a task from the listing, and `collect` has put it back since.
            if {*(task.run for task in self.tasks), *(each.wake.run for each in pending)}.issuperset(home.owed_runs()):
                break
        self.wakes = wakes.for_visitor(pending, visitor)
        self.network = activity.has_network_worker(home)
        if holding or visitor:
            starter = activity.starter_tag(holding or visitor)
            self.tasks = [task for task in self.tasks if task.starter == starter]
            self.wakes = [each for each in self.wakes if each.wake.kind != wakes.TASK or each.wake.starter == starter]
            self.network = self.unread = False

    @property
    def is_unmet(self) -> bool:
        queued = any(each.state == QUEUED for each in self.wakes)
        return bool(self.tasks or self.network or self.unread or queued)


def collect(home: LockedHome) -> bool:
    """Returns whether there is more to read, so that another look should follow soon."""
    network_report.notice_lost_worker(home)
    outside = has_outside_watcher(home)
    vacancies = wakes.MAX_QUEUED - len(activity.wake_states(home, ""))
    more, queued, troubles, failure = False, 0, {}, None
    try:
        _put_back_deleted(home)
    except StateError as error:
        failure = error if may_pass(error) else None
    for name in activity.unsettled_tasks(home):
        try:
            task = tasks.describe(home, name)
            if task and task.state == tasks.LOST and task.verb not in FINAL_VERBS:
                if ledger.knows_better(home, task.run):
                    more = True
                    continue
                if task.verb == CANCELLING:
                    report(home, name, CANCELLED, "on request", run_tag(task.run))
                else:
                    report(home, name, FAILED, _loss(home, task), LOST + run_tag(task.run))
            own = task if task and task.is_own else None
            if not own and ((outside and task) or queued >= vacancies):
                continue
            if not own and queued >= _WAKES_AT_ONCE:
                more = True
                continue
            woke, settling = _read_on(home, name, own)
            queued, more = queued + woke, more or settling
        except StateError as error:  # one bad task must not hide the others
            if may_pass(error):
                failure = error
            else:
                troubles[name] = error.fact
    try:
        _report_troubles(home, troubles)
        _tidy(home)
    except StateError as error:  # both are tried again at the next look, and no wake that is queued depends on them
        failure = error if troubles and may_pass(error) else failure
    return more or failure is not None


def _put_back_deleted(home: LockedHome) -> None:
    if home.owed_runs():
        owner = read_lock(home).tenured
        ledger.replay(
            home, owner.tenure.nonce if owner else "", lambda: [each.wake.run for each in wakes.pending(home)]
        )


def _loss(home: Home, task: tasks.Task) -> str:
    left = f"; what it started may still run, and `fmlock tasks cancel {task.name}` ends that"
    return "lost: its process vanished without a result" + left * (task.run in tasks.marked(home))


def _report_troubles(home: LockedHome, troubles: dict[str, str]) -> None:
    """One wake when a task's files become unusable, and no other while they stay so."""
    keys = {name: short_hash(name) for name in sorted(troubles)[:1000]}
    with store.transaction(home) as record:
        told, record.troubled = record.troubled, list(keys.values())
    if fresh := [one_line(troubles[name], 400) for name, key in keys.items() if key not in told]:
        headline = "Some task files cannot be used, so those tasks cannot wake you until that is fixed."
        wakes.enqueue(home, wakes.new(home, wakes.TASK, "", headline, "\n".join(fresh)))


def _read_on(home: LockedHome, task: str, own: tasks.Task | None) -> tuple[bool, bool]:
    """Returns whether it queued a wake, and whether a line is waiting to settle."""
    files, state = home.files, home.state
    stored = files.read_record(state.cursor(task), Cursor)
    cursor = stored or files.read_record(state.finished_cursor(task), Cursor) or Cursor()
    meta, status = files.info(state.task_meta(task)), files.info(state.task_status(task))
    status = status or FileInfo(FILE, size=0, inode=0, modified=0.0)
    moved = evolve(cursor, status_modified=status.modified, meta_modified=meta.modified if meta else 0.0)
    # Another task of the same name, with the same words, shows only in both files' times.
    reborn = cursor.finished and meta and status.size == cursor.status_size and _both_changed(cursor, moved)
    offset = cursor.offset if not reborn and _checksum(home, task, cursor.offset) == cursor.checksum else 0
    start = max(offset, status.size - tasks.STATUS_BYTES)
    data = files.read_part(state.task_status(task), start, max(0, status.size - start)) or b""
    last = data[data.rfind(b"\n") + 1 :]
    settling = bool(meta and last and abs(home.system.now() - status.modified) < home.system.timeouts.line_end)
    # What is no event yet may be the start of one, however long its writer pauses.
    if settling or (len(last) < _CHECKED_BYTES and not parse_status(last)):
        data = data[: len(data) - len(last)]
    end = start + len(data)
    events = parse_status(data.partition(b"\n")[2] if start > offset else data, own.run if own else "")
    old = not (own or stored) and events and events[-1].verb in FINAL_VERBS and _is_old_news(home, status.modified)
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
    )
    wake = _wake(home, task, news, own, f"{cursor.serial} {moved.meta_modified}") if news else None
    if moved != stored:
        _advance(home, task, moved, wake)
    if meta is None:
        # If the .meta comes back beside the same status file, old lines must not wake again.
        files.make_directory(state.finished, parents=False)
        files.rename(state.cursor(task), state.finished_cursor(task))
    elif own and moved.finished:
        if events and not moved.serial:  # it never had a wake, whose delivery would do this
            ledger.settle(home, own.run)
        _put_away(home, task)
    return bool(wake), settling


def _is_old_news(home: Home, finished: float) -> bool:
    """Another program's task that ended well before fmlock was first used here, or long ago with nobody to look."""
    first_use = home.files.info(home.state.mutex)
    return finished < max(first_use.modified - 3600 if first_use else 0, home.system.now() - _NEWS_SECONDS)


def _advance(home: LockedHome, task: str, cursor: Cursor, wake: wakes.Wake | None) -> None:
    try:
        if wake:
            wakes.enqueue(home, wake)
        home.files.make_directory(home.state.cursors, parents=False)
        home.files.publish(home.state.cursor(task), cursor.to_bytes(), durable=False)
    except StateError:
        if wake:  # with a cursor that cannot move, these lines would wake again after every turn
            home.files.remove(home.state.wake(f"{wake.id}.{QUEUED}"))
        raise


def _both_changed(old: Cursor, new: Cursor) -> bool:
    return old.status_modified != new.status_modified and old.meta_modified != new.meta_modified


def _checksum(home: Home, task: str, offset: int) -> int:
    if not 0 <= offset < 2**62:
        return -1
    start = max(0, offset - _CHECKED_BYTES)
    return zlib.crc32(home.files.read_part(home.state.task_status(task), start, offset - start) or b"")


def _wake(home: Home, task: str, news: list[StatusLine], own: tasks.Task | None, position: str) -> wakes.Wake:
    name = one_line(task, 80)
    if own:
        headline = f'Task "{name}" {one_line(str(news[-1]))}. Whole log: `fmlock tasks log {name}`.'
        detail = tasks.log_end(home, task, wakes.OUTPUT_CHARACTERS) or ledger.output_of(home, own.run)
    else:
        headline = f'Task "{name}" reports {news[-1].verb}.'
        earlier = [f"({len(news) - _EVENTS_PER_WAKE} earlier lines)"] if len(news) > _EVENTS_PER_WAKE else []
        detail = "\n".join(earlier + [one_line(str(event), 1000) for event in news[-_EVENTS_PER_WAKE:]])
    wake = wakes.new(
        home, wakes.TASK, task, headline, detail, id=short_hash(task) + short_hash(position + (own.run if own else ""))
    )
    if own is None:
        return wake
    # Only a result settles its run: a task that says it is blocked is still owed one.
    return evolve(wake, starter=own.starter, run=own.run * any(each.verb in FINAL_VERBS for each in news))


def _put_away(home: LockedHome, task: str) -> None:
    files, state = home.files, home.state
    files.make_directory(state.finished, parents=False)
    # The .meta goes first: without it the task is over, whatever a crash leaves of the rest.
    files.rename(state.task_meta(task), state.finished_meta(task))
    files.sync_directory(state.tasks)
    files.rename(state.task_status(task), state.finished_status(task))
    files.remove(state.task_runner(task))
    files.remove(state.cursor(task))


def forget(home: LockedHome, task: str) -> None:
    state = home.state
    kept = (state.finished_meta(task), state.finished_status(task), state.finished_cursor(task))
    # A task in flight may have the name again, and the log with it.
    logs = () if home.files.info(state.task_meta(task)) else (state.task_log(task), state.task_log(task) + OLDER)
    for path in (*logs, *kept):
        if (found := home.files.info(path)) and found.kind != DIRECTORY:
            home.files.remove(path)


def _tidy(home: LockedHome) -> None:
    """Finished tasks move out of the hooks' sight, and the oldest are deleted."""
    files, state = home.files, home.state

    def modified(path: str) -> float:
        found = files.info(path)
        return found.modified if found else 0.0

    present = activity.task_names(home)
    # Firstmate's own teardown needs a task's files, and removes them.
    if len(present) > KEPT_IN_PLACE and not home.shared_with_firstmate:
        settled = [task for task in present if activity.is_settled(home, task)]
        for task in sorted(settled, key=lambda each: modified(state.task_status(each)))[:-KEPT_IN_PLACE]:
            _put_away(home, task)

    finished = {name.rpartition(".")[0] for name in files.names(state.finished)}
    if len(finished) > KEPT_TASKS:
        ages = {
            task: modified(state.finished_status(task)) or modified(state.finished_cursor(task)) for task in finished
        }
        for task in sorted(ages, key=ages.__getitem__)[:-KEPT_TASKS]:
            forget(home, task)
