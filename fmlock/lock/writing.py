"""Writing the lock's files, in the order that core/lockfiles.py relies on."""

import os

from attrs import evolve

from fmlock.core.lockfiles import (
    DAMAGED,
    FORMAT,
    RELEASED,
    Change,
    LockRecord,
    LockView,
    Mirrors,
    StateSite,
    mirrors_of,
)
from fmlock.core.values import DEAD, Binding
from fmlock.errors import StateError
from fmlock.firstmate import claim
from fmlock.home import LockedHome, git_clean_guard
from fmlock.home.copies import site_of
from fmlock.lock.reading import BINDING_BYTES, MIRROR_BYTES, read_lock
from fmlock.state import ledger, store


def commit(home: LockedHome, view: LockView, binding: Binding | None, *, generation: int, cause: Change) -> None:
    """Make `binding` the owner, or free the lock if it is None: write the lock record, and then the mirrors."""
    if view.kind == DAMAGED:
        _copy_damaged_files(home)
    if view.foreign and view.liveness != DEAD and binding and binding.anchor.pid != view.pid:
        # The displaced program may write its pid again, which must not read as our change still in progress.
        home.verify()
        home.files.remove(home.state.sidecar)
        home.files.remove(home.state.lock)
        view = evolve(view, mirrors=Mirrors())
    # When another program's lock is released, its files go on deciding until they are gone: that program may
    # write the very same pid again, which must not read as our release still in progress.
    before = view.mirrors if binding or not view.foreign else None
    record = LockRecord(
        FORMAT,
        generation,
        binding,
        replaced=view.binding,
        before=before,
        cause=cause,
        site=site_of(home.system, home.state),
    )
    if view.wiped:
        _recover(home)
    if view.record is None:  # the directory may be new, and its own entry not yet on disk
        home.files.sync_directory(os.path.dirname(home.state.root))
    home.verify()
    home.files.publish(home.state.binding, record.to_bytes())
    _update_mirrors(home, record, view.mirrors)


def roll_forward(home: LockedHome, view: LockView) -> None:
    """Finish a change that was cut short, or bring back files that were deleted."""
    if not (view.record and (view.lagging or view.tenured)):
        return
    if view.wiped:
        _recover(home)
    # The site is outdated after a wipe or a rename, and missing if 0.1.0 wrote the record.
    if view.tenured and _is_site_outdated(view, site := site_of(home.system, home.state)):
        git_clean_guard.provide(home)
        home.verify()
        home.files.publish(home.state.binding, evolve(view.record, site=site).to_bytes())
    _update_mirrors(home, view.record, view.mirrors)


def _is_site_outdated(view: LockView, site: StateSite) -> bool:
    """Should the site in the lock record be replaced by `site`?

    If the directory has not moved, keep the recorded boot id when we cannot read ours or the owner is dead.
    `pid_files.by_disk` needs it to tell whose disk this is.
    """
    old = view.record and view.record.site
    unmoved = old and (old.path, old.identity.partition(":")[2]) == (site.path, site.identity.partition(":")[2])
    return old != site and not (unmoved and (view.liveness == DEAD or not site.boot))


def leave_bare_pid(home: LockedHome, view: LockView) -> None:
    """Reduce the lock to a legacy one: `.lock` keeps the owner's pid, and the record names no owner.

    The sidecar is removed first. Until the record follows, that reads as a deleted mirror, and the tenure goes on.
    """
    assert view.record
    roll_forward(home, view)
    home.files.remove(home.state.sidecar)
    home.files.publish(home.state.binding, LockRecord(FORMAT, view.record.generation, None, cause=RELEASED).to_bytes())


def _recover(home: LockedHome) -> None:
    """Restore the state's record and the tasks' files after a wipe.

    Call it before writing `.lock.binding`, so that a crash leaves this to be done again.
    """
    store.write_out(home)
    ledger.replay(home)
    ledger.relist(home)


def _update_mirrors(home: LockedHome, record: LockRecord, found: Mirrors) -> None:
    """Update the mirrors, which show `found`, to match the lock record."""
    files, state, wanted = home.files, home.state, mirrors_of(record.current)
    if home.shares_state:
        claim.mirror_session(home, record.current)
    for path, old, new in (state.lock, found.pid, wanted.pid), (state.sidecar, found.sidecar, wanted.sidecar):
        if new is not None and new != old:
            files.publish(path, new.encode())
        elif new != old:
            files.remove(path)
            files.sync_directory(state.root)
    if record.current is None and record.before:
        # Forget the old mirrors: if they appear again, another program has written them.
        files.publish(state.binding, evolve(record, before=None).to_bytes())


def _limits(home: LockedHome) -> dict[str, int]:
    """The size limit of each lock file, by path."""
    return {home.state.binding: BINDING_BYTES, home.state.lock: MIRROR_BYTES, home.state.sidecar: MIRROR_BYTES}


def _copy_damaged_files(home: LockedHome) -> None:
    """Copy the lock's files to the folder for damaged files, before a repair replaces them."""
    home.files.make_directory(home.state.damaged, parents=False)
    for path, limit in _limits(home).items():
        if (data := home.files.read(path, limit)) is not None:
            home.files.publish(home.state.damaged_copy(os.path.basename(path)), data)


def set_aside_unreadable(home: LockedHome) -> None:
    """Move each lock file that cannot be read to the folder for damaged files. A symlink is moved, never followed."""

    def move(path: str) -> None:
        home.files.make_directory(home.state.damaged, parents=False)
        home.files.rename(path, home.state.damaged_copy(f"{os.path.basename(path)}.{home.system.nonce()}"))

    for path, limit in _limits(home).items():
        try:
            home.files.read(path, limit)
        except StateError:
            move(path)
    try:
        read_lock(home)
    except StateError:
        move(home.state.binding)  # readable, but in a newer format
