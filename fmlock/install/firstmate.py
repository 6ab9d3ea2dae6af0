"""`init --firstmate`: three of firstmate's scripts become ours, and `.fmlock/state` a link to its `state/`."""

import os
import shlex
from itertools import count

from attrs import define, field

from fmlock.core import structured
from fmlock.core.findings import OK, Finding
from fmlock.core.values import DEAD
from fmlock.errors import Busy, FmlockError, Misuse
from fmlock.harnesses.setup import MARK
from fmlock.home import FIRSTMATE_RECEIPT, FIRSTMATE_SCRIPTS, FIRSTMATE_STATE, FOLDER, Home, index, pid_files, shelter
from fmlock.home.locate import own_state
from fmlock.home.mutex import make_root
from fmlock.home.state_dir import StateDir
from fmlock.install import home_folder
from fmlock.install.changes import UNTOUCHED, FileAction, Unusable, remove_if_empty
from fmlock.install.firstmate_scripts import LIBRARY, Scripts, ours
from fmlock.install.plan import Plan
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.supervision import tasks, wakes
from fmlock.supervision.activity import QUEUED

LINK_TARGET = os.path.join(os.pardir, FIRSTMATE_STATE)
_IGNORE = "# fmlock: firstmate updates itself only while `git status` is clean.\n*\n"
_KEEPER_SECONDS = 5.0


@define
class Receipt:
    """What stood there before, where neither git nor the files can tell."""

    scripts: dict[str, str | None] = field(factory=dict)  # the user's own text, or None for no file
    hidden: list[str] = field(factory=list)  # scripts that git overlooked already
    agents: list[str] = field(factory=list)
    had_state: bool = True
    had_link: bool = False
    aside: str = ""  # where in `.fmlock` its earlier state directory is


def read_receipt(text: str | None, path: str) -> Receipt | None:
    try:
        return None if text is None else structured.loads(text, Receipt)
    except ValueError as error:
        raise Unusable(path, f"{error}. If it is deleted, git supplies firstmate's scripts") from None


def why_unfit(scripts: Scripts, library: str) -> tuple[str, str] | None:
    """What keeps our scripts from standing in, and the cure."""
    if launchers := scripts.launchers():
        paths = " ".join(f"bin/{name}" for name in launchers)
        return (
            f"fmlock's launchers or links stand in place of {paths}",
            f"`git checkout {paths}` brings firstmate's back.",
        )
    if names := scripts.unanswered(library):
        fact = f"this firstmate's scripts use {', '.join(names)}, which fmlock's {LIBRARY} lacks"
        return fact, "Upgrade fmlock, or leave firstmate its own lock with `fmlock init --firstmate --uninstall`."
    return None


class BesideFirstmate:
    """Adds its edits to `plan`, and carries that out along with what is no edit."""

    def __init__(self, home: Home, plan: Plan) -> None:
        self._home, self._plan, self._scripts = home, plan, Scripts(home.system, home.path)
        self._link, self._state = own_state(home.path).root, os.path.join(home.path, FIRSTMATE_STATE)
        self._is_linked = os.path.islink(self._link) and os.path.realpath(self._link) == os.path.realpath(self._state)
        self._receipt_edit = plan.changes.edit(path := os.path.join(home.path, FIRSTMATE_RECEIPT))
        self._receipt = read_receipt(self._receipt_edit.before, path) or Receipt(
            hidden=[
                name for name, hidden in self._scripts.hidden().items() if hidden and not home.state.beside_firstmate
            ],
            agents=[] if home.state.beside_firstmate else [each.name for each in plan.agents],
            had_state=os.path.lexists(self._state),
            had_link=self._is_linked and not home.state.beside_firstmate,
        )
        self._ignore = plan.changes.edit(os.path.join(home.path, FOLDER, ".gitignore"))
        self._installing = self._force = False
        self.other_changes: list[tuple[str, FileAction]] = []

    def added_agents(self) -> list[str]:
        return [each.name for each in self._plan.agents if each.name not in self._receipt.agents]

    def _theirs(self, name: str) -> str | None:
        return self._receipt.scripts[name] if name in self._receipt.scripts else self._scripts.in_git(name)

    def install(self) -> None:
        home, scripts, receipt, self._installing = self._home, self._scripts, self._receipt, True
        needed = (os.path.join(home.path, "AGENTS.md"), scripts.path("fm-session-start.sh"))
        if missing := [os.path.relpath(path, home.path) for path in needed if not os.path.isfile(path)]:
            fact = f"{home.path} is not a firstmate checkout: it has no {' and no '.join(missing)}"
            raise Misuse(fact, f"{UNTOUCHED} Run this at the top of one.")
        library = self._theirs(LIBRARY) if scripts.is_installed(LIBRARY) else scripts.text(LIBRARY)
        if unfit := why_unfit(scripts, library or ""):
            raise FmlockError(unfit[0], f"{UNTOUCHED} {unfit[1]}")
        for name in FIRSTMATE_SCRIPTS:
            edit = self._plan.changes.edit(scripts.path(name))
            if MARK not in (edit.before or ""):  # the first time, or git has put firstmate's back
                receipt.scripts[name] = edit.before and edit.mark.decode() + edit.before
                if edit.before and receipt.scripts[name] == scripts.in_git(name):
                    del receipt.scripts[name]
            edit.after, edit.mark, edit.mode = ours(name), b"", 0o777
        if not home.state.beside_firstmate:
            self._require_no_work(home)
            self._require_no_work(Home(home.path, StateDir(self._state), home.system))
        if not self._is_linked:
            self.other_changes.append((self._link, "create"))
            if os.path.lexists(self._link):
                names = (f"state.before-firstmate{number or ''}" for number in count())
                receipt.aside = next(x for x in names if not os.path.lexists(os.path.join(home.path, FOLDER, x)))
                fact = f"firstmate's lock decides from now on; the earlier state is kept as {FOLDER}/{receipt.aside}"
                self._plan.findings.append(Finding(OK, self._link, fact))
        self._ignore.after = _IGNORE if self._ignore.before is None else self._ignore.before
        self._receipt_edit.after = structured.dumps(receipt)

    def _require_no_work(self, home: Home) -> None:
        """Its runner would go on reporting where nobody looks."""
        running = [task.name for task in tasks.unsettled(home) if task.is_own and not task.told]
        if running or any(each.state == QUEUED for each in wakes.pending(home)):
            look = shlex.join(["fmlock", "--state-dir", home.state.root, "tasks"])
            fact = f"fmlock has {f'the task {running[0]} in flight' if running else 'a result to tell'} there"
            raise Busy(fact, f"{UNTOUCHED} `{look}` lists the tasks; run this again once the owner has their results.")

    def uninstall(self, *, force: bool) -> None:
        self._force = force
        if not force:
            self._require_no_work(self._home)
        for name in filter(self._scripts.is_installed, FIRSTMATE_SCRIPTS):
            edit = self._plan.changes.edit(self._scripts.path(name))
            edit.after = self._theirs(name)
            if edit.after is None and name not in self._receipt.scripts:
                raise Unusable(edit.path, f"neither git nor {FIRSTMATE_RECEIPT} has firstmate's own")
        if self._is_linked and not self._receipt.had_link:
            self.other_changes.append((self._link, "remove"))
        self._ignore.after = None if self._ignore.before == _IGNORE else self._ignore.before
        self._receipt_edit.after = None

    def carry_out(self) -> None:
        """Git goes first: it is what may refuse, while another git command runs."""
        names = [name for name in FIRSTMATE_SCRIPTS if self._installing or name not in self._receipt.hidden]
        try:
            self._scripts.hide(names, wanted=self._installing)
        except FmlockError as error:
            raise Busy(f"git refuses: {error.fact}", f"{UNTOUCHED} Run this again when that is put right.") from None
        self._share_state() if self._installing else self._leave_state()

    def _share_state(self) -> None:
        home, files = self._home, self._home.files
        # An earlier owner's next tool call finds its lock gone, and is judged by firstmate's.
        if not self._is_linked and os.path.isdir(self._link) and not home.state.beside_firstmate:
            Lock(home).force_release(read_lock(home), "the project now shares firstmate's lock")
            _await_keeper(home)
            shelter.withdraw(home)
            index.drop(home)
        self._plan.carry_out()
        make_root(Home(home.path, own_state(home.path), home.system))
        if not self._is_linked:
            if os.path.lexists(self._link):
                files.rename(self._link, os.path.join(home.path, FOLDER, self._receipt.aside))
            files.link(LINK_TARGET, self._link)

    def _leave_state(self) -> None:
        home, receipt = self._home, self._receipt
        if self._force:
            self._plan.findings += home_folder.end_tasks(home, dry_run=False)
        self._plan.carry_out()
        berths = os.path.join(self._state, "berths")
        for root in (self._state, *(os.path.join(berths, name) for name in home.files.names(berths))):
            if os.path.isdir((state := StateDir(root, beside_firstmate=True)).tasks):
                self._clear(Home(home.path, state, home.system))
        remove_if_empty([home.state.tasks, *([] if receipt.had_state else [self._state])])
        if self._is_linked and not receipt.had_link:
            home.files.remove(self._link)
            if receipt.aside and os.path.lexists(
                aside := os.path.join(home.path, FOLDER, os.path.basename(receipt.aside))
            ):
                home.files.rename(aside, self._link)

    def _clear(self, home: Home) -> None:
        """All of fmlock's files go, but for those that the scripts keep too."""
        state = home.state
        Lock(home).hand_back()
        _await_keeper(home)
        theirs = (state.lock, state.away, state.firstmate_worker, state.ignore * self._receipt.had_state)
        with home.mutex():
            home_folder.remove_files(home, lambda path: path in theirs or path.startswith(state.firstmate_claim))
        index.drop(home)


def _await_keeper(home: Home) -> None:
    """It would take the removal of its files for an accident."""
    if keeper := pid_files.read(home, home.state.keeper):
        home.system.wait_until(lambda: home.system.processes.liveness(keeper.process) == DEAD, _KEEPER_SECONDS, 0.02)
