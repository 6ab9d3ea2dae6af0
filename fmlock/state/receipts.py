"""Proof that a hook's answer went out. The hook gives it last of all, with one rename that needs no mutex and no space.

A receipt is an empty file. It is named after the stamp of some wakes, or after the tenure whose arrival was told.
"""

from fmlock.home import Home, LockedHome
from fmlock.state import store
from fmlock.system.files import DRAFT_SUFFIX


def prepare(home: Home, name: str) -> None:
    """Make its draft, while a failure can still be heeded."""
    home.files.make_directory(home.state.receipts, parents=False)
    home.files.overwrite(home.state.receipt(name) + DRAFT_SUFFIX, b"")


def give(home: Home, name: str) -> None:
    """Never raises: the text goes out either way, at worst to be repeated. No name needs no receipt."""
    if name:
        home.system.rename_after_output(home.state.receipt(name) + DRAFT_SUFFIX, home.state.receipt(name))


def is_given(home: Home, name: str) -> bool:
    path = home.state.receipt(name)
    return home.system.is_to_be_renamed(path) or home.files.info(path) is not None


def names(home: Home) -> set[str]:
    """Those that are given or prepared."""
    return {name.removesuffix(DRAFT_SUFFIX) for name in home.files.names(home.state.receipts)}


def drop_spent(home: LockedHome) -> None:
    """Remove those that nothing in the record refers to."""
    record = store.read(home)
    wanted = {*record.tenures, *(str(wake.stamp) for wake in record.wakes)}
    for name in home.files.names(home.state.receipts):
        if name.removesuffix(DRAFT_SUFFIX) not in wanted:
            home.files.remove(home.state.receipt(name))
