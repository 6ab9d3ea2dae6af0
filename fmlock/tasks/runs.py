"""One run of a task, as its runner knows it. Whatever happens to the files, it never reports as another run."""

from fmlock.errors import Busy, StateError
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import META_BYTES
from fmlock.state import backup, ledger, store
from fmlock.state.record import OwedRun
from fmlock.system.files import is_disk_failure
from fmlock.tasks.status_lines import CANCELLED, CANCELLING, line_of, parse_meta, parse_status, run_tag

# How long `report` retries on a held mutex or a deleted state directory, and on a full disk. After that the task reads
# as lost.
_RETRY_SECONDS, _FULL_DISK_SECONDS = 60.0, 24 * 3600.0


class Run:
    """One run of a task. The text of its .meta file tells it from other runs of the same name."""

    def __init__(self, home: Home, name: str, meta: bytes) -> None:
        self._home, self.name, self._meta = home, name, meta.decode("utf-8", "replace")
        self.id = parse_meta(meta).get("run", "")

    @property
    def home(self) -> Home:
        """The run's home, followed through any rename."""
        self._home = self._home.followed()
        return self._home

    def has_its_name(self) -> bool:
        """Does the task's name still belong to this run, whether in flight or put away?"""
        state = self.home.state
        return self._is_mine(state.task_meta(self.name)) or (
            self._is_mine(state.finished_meta(self.name)) and not self._home.files.info(state.task_meta(self.name))
        )

    def was_cancelled(self) -> bool:
        """Has this run been put away with a `cancelled` line in its status?"""
        state = self.home.state
        events = parse_status(self._home.files.read_end(state.finished_status(self.name), 4096))
        return self._is_mine(state.finished_meta(self.name)) and any(each.verb == CANCELLED for each in events)

    def is_told_to_stop(self) -> bool:
        """Does the status file say that this run is being cancelled, or has been?

        `cancel` writes that before it signals, and from a sandbox on macOS it can signal only within that sandbox.
        """
        try:
            events = parse_status(self.home.files.read_end(self._home.state.task_status(self.name), 4096), self.id)
            is_mine = self._is_mine(self._home.state.task_meta(self.name))
            return (is_mine and any(each.verb == CANCELLING for each in events)) or self.was_cancelled()
        except StateError:
            return False

    def report(self, verb: str, note: str, tag: str = "", *, output: str = "") -> None:
        """Record a result, with the `output` that its log cannot show. Raises the last failure if it never can."""
        line, system = line_of(verb, note, tag + run_tag(self.id)), self._home.system
        for left in system.tries(_FULL_DISK_SECONDS, 0.5, first_pause=0.05):
            try:
                self._report(home := self.home, line, output)
                if self.home.path == home.path:  # else a rename may have kept the result out of the user's folder
                    return
            except (StateError, Busy) as error:
                gone = not (is_disk_failure(error) or system.entered() or system.files.kind(self._home.path))
                if gone or (not is_disk_failure(error) and _FULL_DISK_SECONDS - left > _RETRY_SECONDS):
                    raise

    def _report(self, home: Home, line: str, output: str) -> None:
        backup.leave_result(home, self.id, result := backup.Result(line, output))
        # Leave restoring the folder to the keeper. Making it here could stop the removal of a whole worktree.
        if home.files.kind(home.state.root) is None:
            raise StateError("use", home.state.root, "it was deleted")
        with home.mutex() as held:
            if not self._was_told(held, line):
                self.name = ledger.put_back(held, OwedRun(self.name, self._meta), line)
            backup.leave_result(home, self.id, result)  # the disk may have been full a moment ago

    def keep_listed(self, line: str) -> None:
        """List a running server among the finished tasks again, if a wipe deleted its files.

        Its result was delivered, so the ledger does not restore it.
        """
        files, state = (home := self.home).files, home.state
        if files.info(state.finished_meta(self.name)) or not files.info(state.binding):
            return
        if self.id not in store.owed_runs(home):
            with home.mutex() as held:
                ledger.list_as_finished(held, OwedRun(self.name, self._meta), line)

    def _was_told(self, home: LockedHome, line: str) -> bool:
        """Has this run been put away with `line` already in its status?"""
        finished = self._is_mine(home.state.finished_meta(self.name))
        return finished and line.encode() in home.files.read_end(home.state.finished_status(self.name), 4096)

    def _is_mine(self, path: str) -> bool:
        """Is the .meta file at `path` this run's?"""
        return self._home.files.read_part(path, 0, META_BYTES) == self._meta.encode()
