"""The one place that names state files. docs/formats.md describes their content."""

import os
from fnmatch import fnmatchcase

from fmlock.firstmate.layout import ALONE, APART, Layout
from fmlock.system.files import DRAFT_SUFFIX
from fmlock.system.logs import OLDER

META, STATUS = ".meta", ".status"
META_BYTES = 16 * 1024  # no more of a .meta file is read
OWNER_WORKER = "owner"  # the key of the owner's network worker; a reader's is its pid
# The files and folders that the record has replaced, in the order in which state/migration.py removes them. A watcher
# or an MCP server that outlives an upgrade can make the last two again.
LATE_NAMES = (".handoffs", ".wakes")
OLD_NAMES = (
    *(".said", ".guard", ".wake-times", ".lock.hold", ".delegates", ".session-start-output"),
    *(".line", ".handovers", ".moves", ".cursors", ".told", ".told.1", *LATE_NAMES),
)
OLD_ARRIVAL, OLD_CURSOR, OLD_REPORT = ".arrival", ".cursor", ".report"  # among turns, finished tasks and workers


class StateDir:
    """Every state file of one home. Library code is given one, and never makes up a path."""

    def __init__(self, root: str | os.PathLike[str], *, layout: Layout = ALONE) -> None:
        self.root, self.layout = os.path.abspath(root), layout
        prefix = self._prefix = os.path.join(self.root, "")
        self.tasks = prefix + APART if layout.is_beside else self.root
        self.ignore = prefix + ".gitignore"

        self.clean_guard = os.path.join(self.tasks, ".git")  # see git_clean_guard.py
        self.lock = prefix + ".lock"
        self.sidecar = prefix + ".lock.session"
        self.binding = prefix + ".lock.binding"
        self.record = prefix + ".record"
        self.mutex = prefix + ".lock.mutex"
        self.lease = prefix + ".lock.lease"
        self.keeper = prefix + ".lock.keeper"
        self.turns = prefix + ".turns"
        self.queue_watchers = prefix + ".line-watchers"
        self.landings = prefix + ".landings"
        self.last_landing = prefix + ".landed"
        self.receipts = prefix + ".receipts"
        self.journal = prefix + ".lock.journal"
        self.legacy_log = prefix + ".lock.legacy.log"  # fm-remove-legacy-lock-compat
        self.damaged = prefix + ".lock.damaged"

        self.firstmate_claim = prefix + ".lock.acquire"
        self.firstmate_session = prefix + ".lock-session"
        self.firstmate_worker = prefix + ".startup-network.status"

        self.hosts = prefix + "host-sessions"
        self.hook_traces = prefix + ".hooks"

        self.startup_complete = os.path.join(self.tasks, ".session-start-complete")
        self.network = prefix + ".network"

        self.away = os.path.join(self.tasks, ".afk")
        self.runs = prefix + ".runs"
        self.finished = prefix + ".finished"
        self.watcher = prefix + ".watcher"
        self.doorbell = prefix + ".doorbell"

        self.queues = prefix + ".queues"

    def __repr__(self) -> str:
        return f"StateDir({self.root!r})"

    @property
    def firstmate_complete(self) -> str:
        return self._prefix + ".session-start-complete"

    @property
    def firstmate_queue(self) -> str:
        return self._prefix + ".wake-queue"

    # These are kept in a checkout's git folder: see `of_checkout`.
    @property
    def update_lock(self) -> str:
        """The file that is kernel-locked while a landing changes the checkout's files."""
        return self._prefix + ".update"

    @property
    def update_plan(self) -> str:
        return self._prefix + ".update.plan"

    @property
    def origin(self) -> str:
        """The record of the branch and the target for which fmlock made a worktree."""
        return self._prefix + ".origin"

    @property
    def assignee(self) -> str:
        """The record of the session that asked for a worktree."""
        return self._prefix + ".assignee"

    @property
    def made(self) -> str:
        """The record of the ignored files that were copied into a worktree or made by its set-up."""
        return self._prefix + ".made"

    @property
    def failed_output(self) -> str:
        return self._prefix + "failed.log"

    @property
    def scratch_in_use(self) -> str:
        """The file that names the target of the landing under way."""
        return self._prefix + ".stage"

    @classmethod
    def of_checkout(cls, git_dir: str) -> "StateDir":
        """The state directory in a checkout's git folder, for what belongs to the whole checkout.

        It is out of reach of `git clean`. The main checkout's also serves the whole repository.
        """
        return cls(os.path.join(git_dir, "fmlock"))

    def additions(self, project: str) -> str:
        """The record of what `init` added for a project."""
        return f"{self._prefix}init-{project}.json"

    def landing(self, name: str) -> str:
        return os.path.join(self.landings, name)

    def host(self, pid: int | str) -> str:
        """The record of which session an agent's process runs."""
        return os.path.join(self.hosts, f"{pid}.json")

    def receipt(self, name: str) -> str:
        return os.path.join(self.receipts, name)

    def turn(self, name: str) -> str:
        return self.turns + os.sep + name

    def queue_watcher(self, name: str) -> str:
        """The pid file of the watcher that waits for a queued session."""
        return os.path.join(self.queue_watchers, name)

    def hook_trace(self, hook: str) -> str:
        return os.path.join(self.hook_traces, hook)

    def watcher_fault(self, pid: int | str) -> str:
        """The file that exists while this watcher cannot do its job."""
        return f"{self.watcher}.{pid}.failing"

    def damaged_copy(self, name: str) -> str:
        return os.path.join(self.damaged, name)

    def network_worker(self, key: str) -> str:
        return os.path.join(self.network, key + ".worker")

    def task_meta(self, task: str) -> str:
        return self.tasks + os.sep + task + META

    def task_status(self, task: str) -> str:
        return self.tasks + os.sep + task + STATUS

    def task_log(self, task: str) -> str:
        return os.path.join(self.runs, task + ".log")

    def task_runner(self, task: str) -> str:
        return os.path.join(self.runs, task + ".runner")

    def finished_meta(self, task: str) -> str:
        return os.path.join(self.finished, task + META)

    def finished_status(self, task: str) -> str:
        return os.path.join(self.finished, task + STATUS)

    def queue(self, name: str) -> str:
        return os.path.join(self.queues, name)

    def ticket(self, name: str, ticket: str) -> str:
        return os.path.join(self.queue(name), ticket)

    @property
    def watched(self) -> list[str]:
        """The folders in which a change can give a watcher something to do."""
        return list(dict.fromkeys((self.root, self.tasks)))

    def concerns_watcher(self, name: str) -> bool:
        """Could a change to a file of this name give a watcher something to do?"""
        watched = (self.lock, self.binding, self.record, self.away, self.watcher)
        return name.endswith((META, STATUS, ".idle")) or name in map(os.path.basename, watched)

    def names(self, path: str | os.PathLike[str]) -> bool:
        """Is `path` one of the state files or directories named here, or a draft or rotated part of one?"""
        path = os.path.abspath(path)
        if not path.startswith(self._prefix):
            return False
        families = (self.host, self.hook_trace, self.damaged_copy, self.queue)
        tasks = (self.task_meta, self.task_status, self.task_log, self.task_runner)
        finished = (self.finished_meta, self.finished_status)
        patterns = [
            *(value for value in vars(self).values() if isinstance(value, str) and value.startswith(self._prefix)),
            *(name("*") for name in (*families, *tasks, *finished, self.network_worker)),
            *(name("*") for name in (self.receipt, self.turn, self.queue_watcher)),
            self.landing("*"),
            self.record + ".*",
            os.path.join(self.finished, "*" + OLD_CURSOR),
            os.path.join(self.network, "*" + OLD_REPORT),
            *(self._prefix + name + below for name in OLD_NAMES for below in ("", os.sep + "*")),
            self.firstmate_claim + ".*",
            os.path.join(self.clean_guard, "*"),
            self.watcher_fault("*"),
        ]
        name = path.removeprefix(self._prefix).removesuffix(DRAFT_SUFFIX).removesuffix(OLDER)
        return any(fnmatchcase(name, pattern.removeprefix(self._prefix)) for pattern in patterns)
