"""Turning new status lines into wakes, and putting finished tasks away. The caller holds the mutex.

The wake is written before the cursor moves, and its id follows from the cursor. After a crash between the
two, the same lines give the same wake again.
"""

import zlib

from fmlock.core.text import one_line
from fmlock.errors import NotRegular
from fmlock.lock import trust
from fmlock.lock.home import Home
from fmlock.lock.records import read_record
from fmlock.startup import network_report
from fmlock.supervision import activity, archive, tasks, wakes
from fmlock.supervision.activity import Cursor
from fmlock.supervision.status_lines import FAILED, FINAL_VERBS, Event, parse_status, report
from fmlock.system.files import FileInfo

# Of lines not yet seen, only so much is read, from the end.
UNSEEN_BYTES = 1024 * 1024
# A line without its line end may be half written, until the file has been still for this long.
SETTLE_SECONDS = 1.0
_CHECKED_BYTES = 256
_EVENTS_PER_WAKE = 20


def has_outside_watcher(home: Home) -> bool:
    return bool(home.settings.watcher) and trust.is_approved(home)


def collect(home: Home) -> bool:
    """Returns whether a line is waiting to settle, so that another look should follow soon."""
    network_report.notice_lost_worker(home)
    outside = has_outside_watcher(home)
    unsettled = False
    for name in activity.unsettled_tasks(home):
        if wakes.is_full(home):
            break
        task = tasks.describe(home, name)
        if task and task.state == tasks.LOST and task.verb not in FINAL_VERBS:
            report(home, name, FAILED, "lost: its process vanished without a result")
        if not (outside and task and not task.is_own):
            unsettled |= _read_on(home, name, own=bool(task and task.is_own))
    archive.tidy(home)
    return unsettled


def _read_on(home: Home, task: str, *, own: bool) -> bool:
    files, state = home.files, home.state
    stored = read_record(files, state.cursor(task), Cursor)
    cursor = stored or read_record(files, state.finished_cursor(task), Cursor) or Cursor()
    meta, status = files.info(state.task_meta(task)), files.info(state.task_status(task))
    status = status or FileInfo("", 0, 0, 0.0)
    moved = cursor.replace(status_modified=status.modified, meta_modified=meta.modified if meta else 0.0)
    unsettled = False
    try:
        # Another task of the same name, with the same words, shows only in both files' times.
        reborn = cursor.finished and meta and status.size == cursor.offset and _both_changed(cursor, moved)
        offset = cursor.offset if not reborn and _checksum(home, task, cursor.offset) == cursor.checksum else 0
        start = max(offset, status.size - UNSEEN_BYTES)
        data = files.read_part(state.task_status(task), start, max(0, status.size - start)) or b""
        if meta and abs(home.system.now() - status.modified) < SETTLE_SECONDS:
            whole = data[: data.rfind(b"\n") + 1]
            unsettled, data = whole != data, whole
        end = start + len(data)
        events = parse_status(data.partition(b"\n")[2] if start > offset else data)
        finished = events[-1].verb in FINAL_VERBS if events else bool(offset) and cursor.finished
        moved = moved.replace(offset=end, checksum=_checksum(home, task, end), finished=finished)
        news = [event for event in events if event.wakes]
        if start > offset:
            news.insert(0, Event("skipped", f"{start - offset:,} bytes of status lines, over the limit"))
    except NotRegular:
        moved = moved.replace(offset=-1, finished=False)
        news = [] if cursor.offset < 0 else [Event("unreadable", "its status file is not a regular file")]
    if news:
        moved = moved.replace(serial=cursor.serial + 1)
        wakes.enqueue(home, _wake(home, task, news, own, f"{cursor.serial} {moved.meta_modified}"))
    if moved != stored:
        files.make_directory(state.cursors)
        files.publish(state.cursor(task), moved.to_bytes(), durable=False)
    if meta is None:
        archive.retire_cursor(home, task)
    elif own and moved.finished:
        archive.put_away(home, task)
    return unsettled


def _both_changed(old: Cursor, new: Cursor) -> bool:
    return old.status_modified != new.status_modified and old.meta_modified != new.meta_modified


def _checksum(home: Home, task: str, offset: int) -> int:
    if not 0 <= offset < 2**62:
        return -1
    start = max(0, offset - _CHECKED_BYTES)
    return zlib.crc32(home.files.read_part(home.state.task_status(task), start, offset - start) or b"")


def _wake(home: Home, task: str, news: list[Event], own: bool, position: str) -> wakes.Wake:
    name = one_line(task, 80)
    if own:
        headline = f'Task "{name}" {one_line(str(news[-1]))}. Whole log: `fmlock tasks log {name}`.'
        detail = tasks.log_end(home, task, wakes.DETAIL_CHARACTERS // 2)
    else:
        headline = f'Task "{name}" reports {news[-1].verb}.'
        earlier = [f"({len(news) - _EVENTS_PER_WAKE} earlier lines)"] if len(news) > _EVENTS_PER_WAKE else []
        detail = "\n".join(earlier + [one_line(str(event), 1000) for event in news[-_EVENTS_PER_WAKE:]])
    id = "".join(f"{zlib.crc32(part.encode('utf-8', 'replace')):08x}" for part in (task, position))
    return wakes.new(home, wakes.TASK, task, headline, detail, id=id)
