"""`init --firstmate`: three of firstmate's scripts become ours, and `.fmlock/state` a link to its `state/`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fmlock.core import codec
from fmlock.core.findings import OK, WARNING, Finding, Level
from fmlock.errors import Busy, FmlockError, Misuse
from fmlock.firstmate import layout, switching
from fmlock.firstmate.scripts import FormerScripts, Scripts, ours
from fmlock.home import FOLDER, Home, git_clean_guard
from fmlock.home.locate import own_state
from fmlock.home.state_dir import StateDir
from fmlock.install import home_folder
from fmlock.install.changes import UNTOUCHED, FileAction, Unusable, remove_if_empty
from fmlock.install.home_folder import free_name
from fmlock.install.plan import Plan
from fmlock.lock.reading import read_lock

_IGNORE = "# fmlock: firstmate updates itself only while `git status` is clean.\n*\n"


def is_set_up(home: Home) -> bool:
    """Was `init --firstmate` run here? True even if all that is left of it is one script."""
    return home.layout.is_beside or any(map(Scripts(home.system, home.path).is_installed, layout.SCRIPTS))


class BesideFirstmate:
    """Installs or uninstalls the firstmate set-up.

    It adds its file edits to `plan`, and carries the plan out together with the other steps: git's flags, the state
    link and the owner's move.
    """

    def __init__(self, home: Home, plan: Plan) -> None:
        self._home, self._plan, self._scripts = home, plan, Scripts(home.system, home.path)
        self._scope = "user" if plan.site.user else "project"
        self._link, self._state = own_state(home.path).root, os.path.join(home.path, layout.STATE)
        self._is_linked = os.path.islink(self._link) and os.path.realpath(self._link) == os.path.realpath(self._state)
        self._shared = Home(home.path, StateDir(self._state, layout=layout.BESIDE), home.system)
        self._receipt_edit = plan.changes.edit(os.path.join(home.path, layout.RECEIPT))
        self._receipt = self._scripts.receipt or self._first_receipt()
        self._ignore = plan.changes.edit(os.path.join(home.path, FOLDER, ".gitignore"))
        is_main = os.path.isdir(os.path.dirname(mark := os.path.join(home.path, layout.MARK)))
        self._marks = [plan.changes.edit(mark)] if is_main else []
        self._installing = self._force = False
        self.other_changes: list[tuple[str, FileAction]] = []

    def _first_receipt(self) -> FormerScripts:
        """A new record of how things stand before the set-up, for a home that has no receipt."""
        if is_set_up(self._home):  # the receipt was deleted
            return FormerScripts(added={} if self._plan.site.user else {"project": [x.name for x in self._plan.agents]})
        hidden = [name for name, is_hidden in self._scripts.hidden().items() if is_hidden]
        return FormerScripts(hidden=hidden, had_state=os.path.lexists(self._state), had_link=self._is_linked)

    @property
    def added_agents(self) -> list[str]:
        """The agents that got their hooks only with `init --firstmate`, in the settings that this plan edits."""
        return self._receipt.added.get(self._scope, [])

    def install(self, agents: Sequence[str]) -> None:
        """Check that the checkout can be set up, and plan the edits. Call it before `agents` are added to the plan."""
        home, scripts, receipt, self._installing = self._home, self._scripts, self._receipt, True
        needed = (os.path.join(home.path, "AGENTS.md"), scripts.path("fm-session-start.sh"))
        if missing := [os.path.relpath(path, home.path) for path in needed if not os.path.isfile(path)]:
            fact = f"{home.path} is not a firstmate checkout: it has no {' and no '.join(missing)}"
            raise Misuse(fact, f"{UNTOUCHED} Run this at the top of one.")
        if unfit := scripts.why_unfit():
            raise FmlockError(unfit[0], f"{UNTOUCHED} {unfit[1]}")
        if not home.layout.is_beside:
            switching.require_no_work(home)
            switching.require_no_work(Home(home.path, StateDir(self._state), home.system))
            if not self._is_linked:
                self._plan.findings += switching.check_owner_can_move(home, self._shared)
        for name in layout.SCRIPTS:
            self._replace(name)
        if not self._is_linked:
            self.other_changes.append((self._link, "create"))
            if os.path.lexists(self._link):
                receipt.aside = self._free_name("state.before-firstmate")
                self._add_finding(OK, self._link, f"what was there is kept as {FOLDER}/{receipt.aside}")
        if new := set(agents).difference(each.name for each in self._plan.agents):
            receipt.added[self._scope] = sorted(new.union(self.added_agents))
        self._ignore.after = _IGNORE if self._ignore.before is None else self._ignore.before
        self._receipt_edit.after = codec.dumps(receipt)
        for mark in self._marks:
            mark.after = "This checkout was set up with `fmlock init --firstmate`.\n"

    def _replace(self, name: str) -> None:
        """Plan to replace one script with ours, and save in the receipt any text that git could not restore."""
        edit, saved = self._plan.changes.edit(self._scripts.path(name)), self._receipt.scripts
        if not self._scripts.is_installed(name):  # the first time, or git has put firstmate's back
            text, earlier = edit.before and edit.mark.decode() + edit.before, saved.pop(name, None)
            if earlier not in (None, text):
                copy = os.path.join(self._home.path, FOLDER, self._free_name(f"{name}.yours"))
                self._plan.changes.edit(copy).after = earlier
                self._add_finding(WARNING, edit.path, f"git has replaced it, so your earlier version is now in {copy}")
            if (in_git := self._scripts.in_git(name)) is None or text != in_git:
                saved[name] = text
            if in_git and text and text != in_git:
                self._add_finding(
                    WARNING, edit.path, "your uncommitted changes to it are off until `--uninstall` restores them"
                )
        edit.after, edit.mark, edit.mode = ours(name), b"", 0o777

    def _free_name(self, stem: str) -> str:
        return os.path.basename(free_name(os.path.join(self._home.path, FOLDER, stem)))

    def _add_finding(self, level: Level, path: str, fact: str) -> None:
        self._plan.findings.append(Finding(level, os.path.relpath(path, self._home.path), fact))

    def uninstall(self, *, force: bool, dry_run: bool) -> None:
        """Plan to restore firstmate's scripts. Without `force`, raises Busy while fmlock has work there."""
        self._force = force
        if not force:
            switching.require_no_work(self._shared)
        elif dry_run:
            self._plan.findings += home_folder.end_tasks(self._shared, dry_run=True)
        for name in filter(self._scripts.is_installed, layout.SCRIPTS):
            edit = self._plan.changes.edit(self._scripts.path(name))
            edit.after = self._scripts.theirs(name)
            if edit.after is None and name not in self._receipt.scripts:
                raise Unusable(edit.path, f"neither git nor {layout.RECEIPT} has firstmate's own")
        if self._is_linked and not self._receipt.had_link:
            self.other_changes.append((self._link, "remove"))
        self._ignore.after = None if self._ignore.before == _IGNORE else self._ignore.before
        for edit in (self._receipt_edit, *self._marks):
            edit.after = None

    def carry_out(self, *, stays: bool) -> None:
        """Write the planned edits, then start or stop sharing firstmate's state directory.

        `stays` says that the folder is still an fmlock project afterwards.
        """
        with self._git_flags_changed():
            self._plan.carry_out()
        if self._installing:
            self._share_state()
        else:
            self._leave_state(stays)

    @contextmanager
    def _git_flags_changed(self) -> Iterator[None]:
        """Set or clear the scripts' assume-unchanged flags, and undo that if the block fails.

        The flags change first, since git may refuse while another git command runs.
        """
        kept = [] if self._installing else self._receipt.hidden
        due = [
            name for name, hidden in self._scripts.hidden().items() if hidden != self._installing and name not in kept
        ]
        try:
            self._scripts.hide(due, wanted=self._installing)
        except FmlockError as error:
            raise Busy(f"git refuses: {error.fact}", f"{UNTOUCHED} Run this again when that is put right.") from None
        try:
            yield
        except BaseException:
            self._scripts.hide(due, wanted=not self._installing)
            raise

    def _share_state(self) -> None:
        """Link `.fmlock/state` to firstmate's `state/`, after moving the owner over and the old directory aside."""
        home, files = self._home, self._home.files
        self._shared.make_root()
        git_clean_guard.provide(self._shared)
        if self._is_linked:
            return
        if os.path.isdir(self._link) and not home.layout.is_beside:
            switching.retire(home, self._shared)
        if os.path.lexists(self._link):
            files.rename(self._link, os.path.join(home.path, FOLDER, self._receipt.aside))
        files.link(os.path.join(os.pardir, layout.STATE), self._link)

    def _leave_state(self, stays: bool) -> None:
        """Remove fmlock's files from `state/` and undo the link.

        With `stays`, the owner gets the project's own lock.
        """
        home, receipt, owner = self._shared, self._receipt, read_lock(self._shared)
        if self._force and os.path.isdir(home.state.tasks):
            self._plan.findings += home_folder.end_tasks(home, dry_run=False)
        switching.clear(home, with_ignore_file=not receipt.had_state)
        remove_if_empty([] if receipt.had_state else [self._state])
        if self._is_linked and not receipt.had_link:
            home.files.remove(self._link)
            aside = os.path.join(home.path, FOLDER, os.path.basename(receipt.aside))
            if receipt.aside and os.path.lexists(aside):
                home.files.rename(aside, self._link)
        if stays:
            switching.carry_over(owner, Home(home.path, own_state(home.path), home.system))
