"""Receipts: proof that a hook's answer went out.

A receipt is an empty file. It is named after the stamp of some wakes, or after the tenure whose arrival was told.
The hook gives it last of all, with one rename that needs no mutex and no disk space.
"""

from fmlock.home import Home, LockedHome
from fmlock.state import store
from fmlock.system.files import DRAFT_SUFFIX


def prepare(home: Home, name: str) -> None:
    """Create the receipt's draft ahead of time, while the caller can still act on a failure."""
    home.files.make_directory(home.state.receipts, parents=False)
    home.files.overwrite(home.state.receipt(name) + DRAFT_SUFFIX, b"")


def give(home: Home, name: str) -> None:
    """Rename the receipt's draft into place, in a hook only once its answer is out. An empty name does nothing.

    Never raises: the text goes out either way, at worst to be repeated.
    """
    if name:
        home.system.rename_after_output(home.state.receipt(name) + DRAFT_SUFFIX, home.state.receipt(name))


def is_given(home: Home, name: str) -> bool:
    """Does the receipt exist, or will this hook give it once its answer is out?"""
    path = home.state.receipt(name)
    return home.system.is_to_be_renamed(path) or home.files.info(path) is not None


def names(home: Home) -> set[str]:
    """The names of all receipts that are given or prepared."""
    return {name.removesuffix(DRAFT_SUFFIX) for name in home.files.names(home.state.receipts)}


def drop_spent(home: LockedHome) -> None:
    """Remove the receipts that nothing in the record refers to."""
    record = store.read(home)
    wanted = {*record.tenures, *(str(wake.stamp) for wake in record.wakes)}
    for name in home.files.names(home.state.receipts):
        if name.removesuffix(DRAFT_SUFFIX) not in wanted:
            home.files.remove(home.state.receipt(name))
