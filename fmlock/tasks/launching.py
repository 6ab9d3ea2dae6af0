"""Starting tasks."""

import math
import os
import re
import warnings
from collections.abc import Sequence

from fmlock.agents import by_name
from fmlock.core import policy
from fmlock.core.identity import Caller
from fmlock.core.text import NAME, NAME_RULE, one_line
from fmlock.core.values import DEAD, UNKNOWN, Snapshot
from fmlock.errors import Misuse, StateError
from fmlock.home import Home, LockedHome
from fmlock.lock import delegates
from fmlock.lock.lock import HeldHomes, Lock
from fmlock.state import activity, backup, pid_files, store
from fmlock.state.record import Delegate, OwedRun
from fmlock.system import quoting
from fmlock.tasks import listing, runner, startable
from fmlock.tasks.collector import collect, forget
from fmlock.tasks.runner import Job
from fmlock.tasks.runs import Run


def command_job(home: Home, command: Sequence[str], timeout: float | None = None, until: str | None = None) -> Job:
    """Build the job that runs a command, or with `until` a server. Raises Misuse if it could not start."""
    startable.require(command, home.system.environ.get("PATH", os.defpath))
    if until is None:
        return Job(runner.COMMAND, tuple(command), home.system.working_directory(), timeout)
    try:
        with warnings.catch_warnings(action="error"):
            if re.search(until, ""):
                raise re.error("it matches an empty line")
    except (re.error, Warning, RecursionError, OverflowError) as error:
        raise Misuse(f"--until {one_line(until)!r} is no usable regular expression: {error}") from None
    return Job(runner.SERVER, (until, *command), home.system.working_directory(), timeout)


def watch_job(home: Home, *, pid: int | None, path: str | None, timeout: float | None) -> Job:
    """Build the job that waits for a process to end, or for a file to appear or change. It runs no command."""
    if (pid is None) == (path is None):
        raise Misuse("give either a pid or a file to watch")
    if pid is not None:
        state, token = home.system.processes.probe(pid)
        if state in (DEAD, UNKNOWN):
            raise Misuse(f"there is no running process {pid} to be seen from here")
        return Job(runner.PROCESS, (str(pid), str(token)), timeout=timeout)
    if not path or "\0" in path:
        raise Misuse("the path to watch is empty or malformed")
    path = os.path.join(home.system.working_directory(), path)
    return Job(runner.FILE, (path, runner.file_stamp(home, path)), timeout=timeout)


def refuse_sandbox(caller: Caller) -> None:
    """Raise Misuse if the caller is in a sandbox, where a detached process would not outlive the call."""
    if caller.hidden:
        raise Misuse(
            "this command is in a sandbox, where a detached process would die with the call; nothing was started",
            "Give `fmlock run --foreground -- COMMAND` to your own background tool instead.",
        )


def start(home: Home, caller: Caller, job: Job, *, name: str | None, event: policy.TaskEvent = policy.at_run) -> str:
    """Start a detached task for the owner, and return its name."""
    refuse_sandbox(caller)
    with Lock(home).fenced(snapshot := _owner_snapshot(home, caller, event)) as held:
        name = _reserve_name(held, job, name)
        runner.detach(held, name, job, pid_file=home.state.task_runner(name), tag=activity.starter_tag(caller.life))
        _publish(held, caller, job, snapshot, name=name)
    return name


def run_in_foreground(home: Home, caller: Caller, job: Job, *, name: str | None) -> int:
    """Run a task in this process, echoing its output. Returns its exit status."""
    snapshot = _owner_snapshot(home, caller, policy.at_run)
    with Lock(home).fenced(snapshot) as held:
        name = _reserve_name(held, job, name)
        running = pid_files.announce(held, home.state.task_runner(name), activity.starter_tag(caller.life))
        run = Run(home, name, _publish(held, caller, job, snapshot, name=name))

    def owner_hears() -> bool:
        return by_name(caller.harness).reports_background_jobs and Lock(run.home).lasts(snapshot)

    home.system.enter(home.path)
    execution = runner.Execution(run, job, echo=True, owner_hears=owner_hears)
    try:
        return execution.finish()
    finally:
        execution.command.discard_the_rest()
        if running:
            running.release()


def _owner_snapshot(home: Home, caller: Caller, event: policy.TaskEvent) -> Snapshot:
    """Take the home if the policy says so, and return the caller's snapshot. Raises if it is not the owner."""
    lock = Lock(home)
    if (action := event(lock.judge(caller), HeldHomes(home, caller)).action) in (policy.TAKE, policy.VISIT):
        lock.acquire(caller, visit=action == policy.VISIT, movable=True)
    return lock.snapshot(caller)


def _reserve_name(home: LockedHome, job: Job, wanted: str | None) -> str:
    """Check the job's timeout, choose the task's name and clear what an earlier task left under it.

    Returns the name.
    """
    if job.timeout is not None and not 0 < job.timeout < math.inf:
        raise Misuse("the timeout must be a number of seconds above 0")
    if wanted is not None and not NAME.fullmatch(wanted):
        raise Misuse(f"{one_line(wanted)!r} is no task name", NAME_RULE)
    collect(home)  # frees the names of tasks that have ended
    files, state = home.files, home.state

    def taken(name: str) -> bool:
        return bool(files.info(state.task_meta(name)))

    if wanted and taken(wanted):
        raise Misuse(f"there is already a task named {wanted}", "Choose another name, or cancel that one.")
    earlier = listing.describe(home, wanted, finished=True) if wanted else None
    if earlier and earlier.is_server and earlier.run in listing.marked(home):
        raise Misuse(f"the server of task {wanted} is still running", f"`fmlock tasks cancel {wanted}` ends it.")
    name = wanted or _default_name(job)
    number = 1
    while not wanted and (taken(name) or files.info(state.finished_meta(name)) or files.info(state.task_status(name))):
        number += 1
        name = f"{_default_name(job)}-{number}"
    forget(home, name)
    activity.drop_cursor(home, name)
    files.remove(state.task_status(name))
    files.make_directory(state.runs, parents=False)
    return name


def _default_name(job: Job) -> str:
    """The default task name for a job, from its program, file or pid."""
    word = f"pid-{job.words[0]}" if job.kind == runner.PROCESS else os.path.basename((job.command or job.words)[0])
    return re.sub(r"[^A-Za-z0-9._-]+", "-", word).strip("._-")[:40] or "task"


def _publish(home: LockedHome, caller: Caller, job: Job, owner: Snapshot, *, name: str) -> bytes:
    """Write the task's .meta file and record its run as owed a result. Returns the file's content.

    The command is recorded for people to read. The runner gets it as arguments, never from this file.
    """
    running, run = pid_files.read(home, home.state.task_runner(name)), home.system.nonce()
    shown = quoting.command(job.command) or f"watch --{job.kind} {job.words[0]}"
    meta = {"kind": listing.OWN_KIND, "command": shown, "harness": caller.harness, "session": caller.session}
    meta |= {"run": run, "namespace": home.system.processes.place.namespace, "folder": home.files.identity(home.path)}
    meta |= {"until": job.words[0]} if job.kind == runner.SERVER else {}
    text = "".join(f"{key}={one_line(value, 1000)}\n" for key, value in meta.items())
    home.files.publish(home.state.task_meta(name), text.encode())
    try:
        with store.transaction(home) as record:
            backup.put_result(home, run, backup.Result())
            record.runs[run] = OwedRun(
                name, text, running.process if running else None, activity.starter_tag(caller.life)
            )
            if job.command and running:
                delegates.add(home, owner, Delegate(running.process, is_runner=True))
    except StateError:
        home.files.remove(home.state.task_meta(name))  # so that its runner starts nothing
        raise
    return text.encode()
