"""What has been said already, so that a notice is given once."""

from fmlock.core.codec import parse_object, to_json
from fmlock.errors import NotRegular, TooLarge
from fmlock.lock.home import Home

_KEPT = 200


def recall(home: Home) -> dict[str, object]:
    try:
        return parse_object(home.files.read(home.state.said, 256 * 1024) or b"{}")
    except (ValueError, NotRegular, TooLarge):
        return {}


def remember(home: Home, key: str, value: object) -> None:
    """Under the mutex. The oldest keys are forgotten."""
    others = [item for item in recall(home).items() if item[0] != key]
    home.files.publish(home.state.said, to_json(dict([*others[-_KEPT:], (key, value)])).encode(), durable=False)


def is_first_time(home: Home, key: str) -> bool:
    if key in recall(home):
        return False
    with home.mutex():
        first = key not in recall(home)
        remember(home, key, True)
    return first
