"""Finished tasks move out of the hooks' sight, and the oldest are deleted. The caller holds the mutex."""

from fmlock.lock.home import Home
from fmlock.lock.state_dir import OLDER
from fmlock.supervision import activity
from fmlock.system.files import DIRECTORY

KEPT_TASKS = 200
# Another program may yet add to a task that it called done, so its newest stay where it left them.
KEPT_IN_PLACE = 10


def put_away(home: Home, task: str) -> None:
    files, state = home.files, home.state
    files.make_directory(state.finished)
    # The .meta goes first: without it the task is over, whatever a crash leaves of the rest.
    files.rename(state.task_meta(task), state.finished_meta(task))
    files.sync_directory(state.root)
    files.rename(state.task_status(task), state.finished_status(task))
    files.remove(state.task_runner(task))
    files.remove(state.cursor(task))


def retire_cursor(home: Home, task: str) -> None:
    """The task's .meta is gone. If it comes back beside the same status file, old lines must not wake again."""
    home.files.make_directory(home.state.finished)
    home.files.rename(home.state.cursor(task), home.state.finished_cursor(task))


def forget(home: Home, task: str) -> None:
    state = home.state
    kept = (state.finished_meta(task), state.finished_status(task), state.finished_cursor(task))
    # A task in flight may have the name again, and the log with it.
    logs = () if home.files.info(state.task_meta(task)) else (state.task_log(task), state.task_log(task) + OLDER)
    for path in (*logs, *kept):
        if (found := home.files.info(path)) and found.kind != DIRECTORY:
            home.files.remove(path)


def tidy(home: Home) -> None:
    files, state = home.files, home.state

    def modified(path: str) -> float:
        found = files.info(path)
        return found.modified if found else 0.0

    present = activity.task_names(home)
    # Firstmate's own teardown needs a task's files, and removes them.
    if len(present) > KEPT_IN_PLACE and not home.shared_with_firstmate:
        settled = [task for task in present if activity.is_settled(home, task)]
        for task in sorted(settled, key=lambda each: modified(state.task_status(each)))[:-KEPT_IN_PLACE]:
            put_away(home, task)

    finished = {name.rpartition(".")[0] for name in files.names(state.finished)}
    if len(finished) > KEPT_TASKS:
        ages = {
            task: modified(state.finished_status(task)) or modified(state.finished_cursor(task)) for task in finished
        }
        for task in sorted(ages, key=ages.__getitem__)[:-KEPT_TASKS]:
            forget(home, task)
