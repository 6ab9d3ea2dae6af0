"""What the state directory says of each task."""

from attrs import evolve, frozen

from fmlock.core.text import last_lines, one_line
from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import Misuse, StateError
from fmlock.home import Home
from fmlock.home.state_dir import META, META_BYTES
from fmlock.state import activity, pid_files
from fmlock.system import logs
from fmlock.system.files import FILE
from fmlock.system.own_command import MARK
from fmlock.tasks.status_lines import FINAL_VERBS, StatusLine, parse_meta, parse_status

RUNNING, LOST, UNREADABLE = "running", "lost", "unreadable"
OWN_KIND = "fmlock"
# No more than this is read of a status file at once, from its end.
STATUS_BYTES = 1024 * 1024
LOG_PART_BYTES = 8 * 1024 * 1024
_STATUS_END_BYTES = 4 * 1024


@frozen(slots=False)
class Task:
    """A task as its files describe it at one moment."""

    name: str
    state: str  # running, lost, unreadable, or the last verb of its status file
    verb: str = ""
    note: str = ""
    in_flight: bool = False
    is_own: bool = False  # started by `fmlock run` or `fmlock watch`, not by another program
    command: str = ""
    started: float = 0.0
    session: str = ""
    starter: str = ""  # see `activity.starter_tag`
    runner: ProcessRef | None = None
    told: bool = False  # its result has reached the agent without a wake
    run: str = ""  # an id that tells it from other tasks of this name; empty if fmlock 0.1.0 started it
    namespace: str = ""  # the PID namespace in which its processes can be seen
    folder: str = ""  # the identity of the home that it was started in
    is_server: bool = False
    left_running: bool = False  # it has finished, and a server or a child of it goes on


def describe(home: Home, name: str, *, finished: bool = False) -> Task | None:
    """Read one task's files, or with `finished` those of a task that was put away. None if there is no such task."""
    files, state = home.files, home.state
    meta_path = state.finished_meta(name) if finished else state.task_meta(name)
    found = files.info(meta_path)
    if found is None:
        return None
    meta: dict[str, str] = {}
    try:
        if found.kind == FILE:  # another program's .meta only has to exist
            meta = parse_meta(files.read_part(meta_path, 0, META_BYTES) or b"")
        # Liveness before status: a runner writes its result and then exits, so a dead one has said all it will.
        runner = None if finished else pid_files.read(home, state.task_runner(name))
        gone = runner is None or pid_files.liveness(home, state.task_runner(name), runner) == DEAD
        # Readers take no mutex, and a task that is being put away moves its .meta first and then its status.
        moving = finished and files.info(state.finished_status(name)) is None
        run = one_line(meta.get("run", ""))
        events = _last_events(home, state.task_status(name), run) if moving or not finished else []
        if finished:
            events = events or _last_events(home, state.finished_status(name), run)
        elif files.info(meta_path) is None:
            return None
    except StateError as error:
        # For all we know the task is neither over nor lost, and its error must not hide the other tasks.
        is_own, note = meta.get("kind") == OWN_KIND, one_line(error.fact)
        return Task(name, UNREADABLE, note=note, in_flight=not finished, is_own=is_own, started=found.modified)
    is_own = meta.get("kind") == OWN_KIND
    verb, note = (events[-1].verb, one_line(events[-1].note)) if events else ("", "")
    over = finished or verb in FINAL_VERBS
    lost = is_own and ((gone and not over) or any(each.lost for each in events[-1:]))
    return Task(
        name,
        LOST if lost else RUNNING if (is_own and not over) or not verb else verb,
        verb=verb,
        note=note,
        in_flight=not (over or lost),
        is_own=is_own,
        command=one_line(meta.get("command", "")),
        started=found.modified,
        session=one_line(meta.get("session", "")),
        starter=runner.tag if runner else "",
        runner=runner.process if runner and not gone else None,
        run=run,
        namespace=one_line(meta.get("namespace", "")),
        folder=one_line(meta.get("folder", "")),
        is_server="until" in meta,
        told=any(each.told for each in events[-1:]),
    )


def _last_events(home: Home, path: str, run: str) -> list[StatusLine]:
    """The events at the end of a status file. It reads further back only if a short read finds none."""
    for length in (_STATUS_END_BYTES, STATUS_BYTES):
        data = home.files.read_end(path, length)
        is_cut = len(data) == length
        if (events := parse_status(data.partition(b"\n")[2] if is_cut else data, run)) or not is_cut:
            break
    return events


def mark_of(home: Home, run: str) -> str:
    """The mark that a run's processes carry in their environment.

    A copy of the home has another identity, and so cannot name them.
    """
    return f"{home.files.identity(home.path)} {run}"


def marked(home: Home) -> set[str]:
    """The ids of this home's runs whose mark some visible process carries."""
    processes, prefix = home.system.processes, mark_of(home, "")
    marks = (processes.environ(pid).get(MARK, "") for pid in processes.pids())
    return {mark.removeprefix(prefix) for mark in marks if mark.startswith(prefix)}


def present(home: Home) -> list[Task]:
    """The tasks that have not been put away."""
    return [task for name in activity.task_names(home) if (task := describe(home, name))]


def unsettled(home: Home) -> list[Task]:
    """The tasks that are in flight, or have status lines yet to be collected."""
    return [task for name in activity.unsettled_tasks(home) if (task := describe(home, name))]


def in_flight(home: Home) -> list[Task]:
    return [task for task in unsettled(home) if task.in_flight]


def every(home: Home) -> list[Task]:
    """All tasks, finished ones too, oldest first."""
    current = present(home)
    names = {name.removesuffix(META) for name in home.files.names(home.state.finished) if name.endswith(META)}
    earlier = [describe(home, name, finished=True) for name in names - {task.name for task in current}]
    listed = sorted(current + [task for task in earlier if task], key=lambda task: task.started)
    left = marked(home) if any(task.run for task in listed) else {}
    return [evolve(task, left_running=not task.in_flight and task.run in left) for task in listed]


def running_server(home: Home) -> str:
    """Why the folder is still in use, if a server was left running in it, ready or not."""
    left = [task.name for task in every(home) if task.left_running and task.is_server]
    return f"the server of task {one_line(left[0])} is still running" if left else ""


def recent(home: Home) -> list[Task]:
    """All tasks that are in flight or left running, and the last ten that are not."""
    listed = every(home)
    older = set([task.name for task in listed if not (task.in_flight or task.left_running)][:-10])
    return [task for task in listed if task.name not in older]


def find(home: Home, name: str) -> Task:
    """The current or finished task of this name. Raises Misuse if there is none."""
    plain = name[:1] not in ("", ".") and not {"/", "\\", "\0"} & set(name) and len(name) <= activity.MAX_NAME_LENGTH
    task = (describe(home, name) or describe(home, name, finished=True)) if plain else None
    if task is None:
        raise Misuse(f"there is no task named {one_line(name)!r}", "`fmlock tasks` lists them.")
    return task


def log_end(home: Home, name: str, length: int, **shape: int) -> str:
    """The last lines of a task's log, in about `length` characters. `shape` is as for `last_lines`."""
    try:
        # A short read is enough unless it is all progress bar.
        for size in (64 * length, 2 * LOG_PART_BYTES):
            data = logs.read_end(home.files, home.state.task_log(name), size)
            text = last_lines(data.decode("utf-8", "replace"), length, **shape)
            if len(data) < size or text.startswith("...\n"):
                break
    except StateError as error:
        return f"({error.fact})"
    return text


def status_end(home: Home, name: str) -> str:
    """The end of a task's status file, whether or not the task has been put away."""
    paths = (home.state.task_status(name), home.state.finished_status(name))
    ends = (home.files.read_end(path, STATUS_BYTES) for path in paths)
    return next(filter(None, ends), b"").decode("utf-8", "replace")
