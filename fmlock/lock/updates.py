"""Moving a checkout's branch and files to another commit, under an owner that keeps the home.

The mover holds the checkout's update lock, leaves a notice in each home there, and then looks whether its owner is
idle. An owner marks itself as working, or commits its tenure, and then looks for notices. So one sees the other: the
mover gives up, or the owner waits for the lock. Git inherits that lock, so it lasts for as long as files can change.
Whoever takes it and finds a plan knows that the mover was killed, and puts the files back.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.errors import Busy, GitRefused, StateError
from fmlock.git import locks, submodules, undoing
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.git.runner import CHECKOUT_SECONDS
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.system.files import is_disk_failure

# A hook has a minute, and may wait twice.
WAIT_SECONDS = 15.0


@frozen(slots=False)
class Update(Stored):
    """A move of a branch from `old` to `new`, stored both as the plan and as the notice for an owner.

    The move has happened if the branch holds `new`.
    """

    branch: str
    old: str
    new: str
    source: str = ""  # the branch that lands
    trouble: str = ""  # why it could not be undone


class UpdateLock:
    """A checkout's update lock while it is held, with the operations that need it."""

    def __init__(self, home: Home, checkout: Checkout, keep: Sequence[int]) -> None:
        self._home, self._keep = home, keep
        self._git = Git(checkout, home.system.environ, seconds=CHECKOUT_SECONDS)
        self._plan = StateDir.of_checkout(checkout.git_dir).update_plan

    def announce(self, home: Home, update: Update) -> str:
        """Leave a notice of the update in `home`, and return the notice's path."""
        home.make_root()
        home.files.make_directory(home.state.landings, parents=False)
        path = home.state.landing(f"{int(home.system.now() * 1e6)}.{update.new[:12]}")
        home.files.draft(path, update.to_bytes(), sync=False)
        return path

    def carry_out(self, update: Update, *command: str) -> str:
        """Store the plan, run the git `command` that makes the update, and move the submodules.

        If the command fails, the files are put back and GitRefused is raised. Returns why a submodule was left behind,
        if one was.
        """
        self._home.files.publish(self._plan, update.to_bytes())
        try:
            self._git.using({"submodule.recurse": "false"}).run_uninterruptibly(*command, keep=self._keep)
        except GitRefused:
            self.mend()
            raise
        trouble = ""
        try:
            self._move_submodules(update)
        except GitRefused as error:
            trouble = error.fact
        self._home.files.remove(self._plan)
        return trouble

    def _move_submodules(self, update: Update, *, killed_since: float | None = None) -> None:
        """Checks out the new commit in each submodule that is still at the old one."""
        system = self._home.system
        for each in submodules.moved(self._git, system.files, self._git.compare(update.old, update.new)):
            if each.git.commit("HEAD") != each.old:
                continue
            if killed_since is not None:
                locks.clear(system, each.git.checkout, "", since=killed_since)
                undoing.put_back(each.git, system.files, each.old, each.new, keep=self._keep)
            options = ("-q", "--detach", "--no-overwrite-ignore", "--no-recurse-submodules")
            each.git.run_uninterruptibly("checkout", *options, each.new, keep=self._keep)

    def mend(self) -> None:
        """Clean up after an update that failed or was killed, if its plan is still there.

        Clears git's stale locks and puts the files back or, if the branch has moved, finishes the submodules. If that
        fails other than by a full or failing disk, the owner gets a notice of the trouble.
        """
        files = self._home.files
        if (written := files.info(self._plan)) and (update := files.read_record(self._plan, Update)):
            locks.clear(self._home.system, self._git.checkout, update.branch, since=written.modified)
            try:
                undoing.put_back(self._git, files, update.old, update.new, keep=self._keep)
                if self._git.commit("HEAD") == update.new:
                    self._move_submodules(update, killed_since=written.modified)
            except (GitRefused, StateError) as error:
                if is_disk_failure(error):
                    raise
                # Give up and tell the owner. Retrying for ever would block the owner, who alone can fix this.
                self.announce(self._home, evolve(update, trouble=error.fact))
        files.remove(self._plan)


@contextmanager
def hold(home: Home, checkout: Checkout) -> Iterator[UpdateLock]:
    """Hold the checkout's update lock, after mending any interrupted update.

    `home` is in that checkout. Raises Busy if the lock is not free within `WAIT_SECONDS`.
    """
    system, state = home.system, StateDir.of_checkout(checkout.git_dir)
    system.files.make_directory(state.root, parents=False)
    for _ in system.tries(WAIT_SECONDS, 0.02, first_pause=0.002):
        if lock := system.locks.try_lock(state.update_lock):
            try:
                updating = UpdateLock(home, checkout, [lock.descriptor] if system.locks.advisory else [])
                updating.mend()
                yield updating
                return
            finally:
                # If the plan remains, git may still be running, and unlocking would release its inherited lock too.
                if system.files.exists(state.update_plan):
                    lock.hand_over()
                else:
                    lock.release()
    pid = system.locks.holder(state.update_lock)
    hint = f"Try again in a moment. If neither that nor its git is running, remove {state.update_lock}."
    who = f"`fmlock land` (pid {pid})" if pid else "`fmlock land`"
    raise Busy(f"{who} is still updating the files here", hint, pid=pid)


def _notices(home: Home) -> dict[str, Update | None]:
    """The home's landing notices by path, oldest first. An unreadable notice is None."""
    paths = map(home.state.landing, sorted(home.files.names(home.state.landings)))
    return {path: home.files.read_record(path, Update) for path in paths}


def has_landings(home: Home) -> bool:
    """Is a landing under way, or not yet reported to the owner?"""
    return home.files.exists(home.state.landings) and bool(home.files.names(home.state.landings))


def await_landings(home: Home) -> None:
    """Wait until no landing is changing the files, or raise Busy. A landing that was killed is undone."""
    if has_landings(home):
        settled_notices(home)


def settled_notices(home: Home) -> dict[str, Update | None]:
    """Wait until no landing is changing the files, and return the notices by path, oldest first."""
    checkout = Checkout.around(home.files, home.path)
    if checkout is None:
        return dict.fromkeys(_notices(home))
    with hold(home, checkout):
        return _notices(home)


def tip_last_seen(home: Home) -> str:
    """The branch's tip from before the landings that no owner has been told of. Empty if there are none."""
    return next((each.old for each in _notices(home).values() if each), "")


def withdraw(home: Home, notice: str) -> None:
    """Remove the notice at this path. A failure is ignored."""
    with suppress(StateError):  # a leftover notice is harmless: its reader asks git whether the update happened
        home.files.remove(notice)
