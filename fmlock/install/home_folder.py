"""Removing a project's `.fmlock/` folder, and what else fmlock keeps for the project."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from itertools import count

from attrs import evolve

from fmlock.core.findings import OK, WARNING, Finding
from fmlock.core.lockfiles import FREE
from fmlock.core.values import DEAD
from fmlock.errors import StateError
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout, as_pattern
from fmlock.home import FOLDER, Home, LockedHome, git_clean_guard, index, ports
from fmlock.home.checkouts import others_of
from fmlock.home.locate import Homes, own_state
from fmlock.home.nested import homes_below
from fmlock.install.changes import remove_if_empty, with_created_parents
from fmlock.install.plan import Plan
from fmlock.landing.scratch import Scratch
from fmlock.lock import keeper
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.state import activity, backup, store
from fmlock.system import quoting
from fmlock.system.machine import System
from fmlock.tasks import listing
from fmlock.tasks.cancelling import cancel
from fmlock.worktrees import placing
from fmlock.worktrees.tree import LAND_LOCK, ProjectCheckout


def why_in_use(home: Home) -> str:
    """Why the home counts as in use, such as a live owner or a running task. Empty if it is not in use."""
    view = read_lock(home)
    if view.kind != FREE and view.liveness != DEAD:
        return f"pid {view.pid} owns the project" if view.pid else "its lock is damaged, and may have a live owner"
    if activity.any_work(home):
        return "tasks or wakes are in flight"
    return listing.running_server(home)


def remove(home: Home) -> None:
    """Remove the home's state, ports, index entry and backup, unless it is in use or set up beside firstmate.

    Only files with fmlock's own names are removed.
    """
    root, emptied = home.state.root, [os.path.join(home.path, FOLDER)]
    if home.layout.is_beside:
        return
    if os.path.isdir(root) and not os.path.islink(root):
        if not why_in_use(home):
            keeper.await_end(home)
        with home.mutex() as held:
            if why_in_use(home):
                return
            remove_files(held)
        if sys.platform == "win32":
            with suppress(StateError):  # someone else has opened it since, and so it stays
                home.files.remove(home.state.mutex)
        emptied += [folder for folder, _, _ in os.walk(root)]
    _release_ports(home)
    index.drop(home)
    backup.remove(home)
    remove_if_empty(emptied)
    remove_unused_index(home.system)


def remove_unused_index(system: System) -> None:
    """Remove the index of homes and the backups, if the index lists no project."""
    if folder := index.retire(system):
        if not (os.path.isdir(folder) and os.listdir(folder)):
            backup.remove_all(system)
        remove_if_empty([folder, *with_created_parents(os.path.dirname(folder), system.environ)])


def _release_ports(home: Home) -> None:
    """Release the ports of the home's checkout, and of each worktree with no state, which `remove` never visits."""
    if checkout := Checkout.around(home.files, home.path):
        below = home.files.real_path(home.path).removeprefix(checkout.root)
        for each in checkout.all_linked(home.files):
            if each == checkout or not os.path.isdir(os.path.join(each.root + below, FOLDER)):
                ports.release(home.system, each.git_dir)


def remove_files(home: LockedHome, spared: Collection[str] = ()) -> None:
    """Remove the state files that have fmlock's own names, except `spared`, and then its empty folders."""
    state, folders, ours = home.state, list[str](), list[str]()
    for folder, _, names in os.walk(state.root):
        folders += filter(state.names, [folder])
        paths = (os.path.join(folder, name) for name in names)
        ours += [path for path in paths if state.names(path) and path not in spared]
    # The mutex goes last: whoever then makes a new one finds nothing left to be removed.
    for path in sorted(ours, key=lambda path: path == state.mutex):
        if path != state.mutex or sys.platform != "win32":  # Windows cannot remove an open file
            home.files.remove(path)
    remove_if_empty(folders)


def end_tasks(home: Home, *, dry_run: bool) -> list[Finding]:
    """Cancel the home's running tasks and forget all its runs. Returns a finding for each cancelled task."""
    running = [task for task in listing.every(home) if task.in_flight or task.left_running]
    if not dry_run:
        for task in running:
            cancel(home, task.name)
        with home.mutex() as held, store.transaction(held) as record:
            record.runs.clear()
    message = "would be cancelled" if dry_run else "cancelled"
    return [Finding(OK, f"task {task.name}", message) for task in running]


def free_name(stem: str) -> str:
    """This path, with a number if it is taken."""
    return next(path for number in count() if not os.path.lexists(path := f"{stem}{number or ''}"))


def evict(home: Home, *, set_aside: bool, dry_run: bool) -> list[Finding]:
    """For `--uninstall --force`: end the ownership and the tasks in every checkout.

    With `set_aside`, also remove each `.fmlock/`, or rename it if something in it must be kept.
    """
    findings = []
    for each in (home, *(Home(path, own_state(path), home.system) for path in others_of(home.system, home.path))):
        if not os.path.isdir(folder := os.path.join(each.path, FOLDER)) and not read_lock(each).wiped:
            continue
        if each.layout.is_beside:  # its lock and its files are firstmate's too
            cure = f"`fmlock init {quoting.quote(each.path)} --uninstall` takes fmlock out of it."
            if each is not home:
                findings.append(Finding(OK, each.path, "kept, since it is set up by itself", cure))
            continue
        view, tense = read_lock(each), "would be " if dry_run else ""
        if view.pid and view.liveness != DEAD:
            findings.append(Finding(OK, f"pid {view.pid}", f"{tense}put out as the owner of {each.path}"))
        if not dry_run:
            Lock(each).force_release(view, "fmlock was taken out of the project")
            keeper.await_end(each)
        findings += end_tasks(each, dry_run=dry_run)
        if dry_run or not set_aside:
            continue
        if not activity.any_work(each):
            remove(each)
        if os.path.isdir(folder):
            aside = free_name(f"{folder}.removed")
            git_clean_guard.withdraw(each)
            backup.remove(each)
            each.files.rename(folder, aside)
            findings.append(Finding(OK, aside, "holds your settings and any results that were not yet told"))
    return findings


def remove_scratch(home: Home) -> list[Finding]:
    """Remove the scratch checkout in which landings are checked, unless a landing is under way.

    It holds copies of files such as `.env`.
    """
    checkout = Checkout.around(home.files, home.path)
    if checkout is None or ProjectCheckout(home, checkout).queue(LAND_LOCK).living():
        return []
    try:
        for scratch in Scratch.existing(home.system, checkout.common_dir):
            scratch.remove()
    except StateError as error:
        return [Finding(WARNING, error.path, error.fact, f"Run `sudo rm -rf {quoting.quote(error.path)}`.")]
    return []


def stop_hiding(home: Home) -> None:
    """Take fmlock's lines out of git's exclude file, once the repository has no project left."""
    checkout, path = Checkout.around(home.files, home.path), git_clean_guard.exclude_file(home)
    if not (checkout and path):
        return
    homes = Homes(home.system, None)
    roots = [each.root for each in (checkout, *worktrees.others(home.system, checkout))]
    text = home.files.read(path, 1 << 20, follow=True) or b""
    rest = text.replace(git_clean_guard.LINES, b"")
    main = evolve(checkout, root=worktrees.main_root(home.system, checkout) or checkout.root)
    hidden = [os.fsencode(as_pattern(name + "/")) for root in roots if (name := main.relative(root))]
    for lines in re.finditer(re.escape(placing.COMMENT.encode()) + rb"(/.*/)\n", text):
        if not any(each.startswith(lines[1]) for each in hidden):  # a worktree that stays needs its line
            rest = rest.replace(lines[0], b"")
    if rest != text and not any(homes.around(root) or homes_below(homes, root) for root in roots):
        home.files.publish(home.files.real_path(path), rest)


def remove_from_other_checkouts(home: Home) -> list[Finding]:
    """Remove `.fmlock/` from the project's other checkouts, unless `init` was run in one of them.

    Otherwise they were homes only through this checkout. Any folder that stays keeps them all homes, and gets a
    finding.
    """
    system = home.system
    others = [Home(path, own_state(path), system) for path in others_of(home.system, home.path)]
    others = [each for each in others if os.path.isdir(os.path.join(each.path, FOLDER)) and not each.layout.is_beside]
    if any(Plan(system, each.path, user=False).agents for each in others):
        return []
    for other in others:
        remove(other)
    message = "kept, since it is in use or holds a config.toml, so this is still an fmlock project"
    kept = filter(os.path.isdir, (os.path.join(each.path, FOLDER) for each in others))
    return [Finding(OK, folder, message) for folder in kept]
