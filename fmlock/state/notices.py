"""Which notices have been given, so that each is given once."""

from fmlock.home import Home
from fmlock.state import store

_KEPT = 200


def is_first_time(home: Home, key: str) -> bool:
    """Record that the notice with this key is being given, and return False if it was given before.

    Only about the latest `_KEPT` keys are remembered.
    """
    if key in store.read(home).told:
        return False
    with home.mutex() as held, store.transaction(held) as record:
        if key in record.told:
            return False
        record.told = [*record.told[-_KEPT:], key]
    return True
