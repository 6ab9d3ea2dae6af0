"""Which notices have been given, so that each is given once."""

from fmlock.core.codec import dumps, parse_object
from fmlock.errors import NotRegular, TooLarge
from fmlock.home import Home, LockedHome

_KEPT = 200


def recall(home: Home) -> dict[str, object]:
    try:
        return parse_object(home.files.read(home.state.notices, 256 * 1024) or b"{}")
    except (ValueError, NotRegular, TooLarge):
        return {}


def remember(home: LockedHome, key: str, value: object) -> None:
    """The oldest keys are forgotten."""
    others = [item for item in recall(home).items() if item[0] != key]
    home.files.publish(home.state.notices, dumps(dict([*others[-_KEPT:], (key, value)])).encode(), durable=False)


def is_first_time(home: Home, key: str) -> bool:
    if key in recall(home):
        return False
    with home.mutex() as held:
        first = key not in recall(held)
        remember(held, key, True)
    return first
