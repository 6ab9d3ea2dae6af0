"""Each hook's latest decision, so that `status` and `doctor` can say why it kept quiet."""

from fmlock.core.value import Value
from fmlock.errors import StateError
from fmlock.lock.home import Home

FAILED = "failed"  # how the reason begins after a failure
_BYTES = 600


class Trace(Value):
    reason: str
    since: float  # when the hook first gave this reason


def leave(home: Home, hook: str, reason: str) -> None:
    """Costs one read while the reason stays the same. A hint must never make a hook fail, nor make a home."""
    files, path, data = home.files, home.state.hook_trace(hook), reason.encode("utf-8", "replace")[:_BYTES]
    try:
        earlier = files.read_part(path, 0, _BYTES)
        if not data or earlier == data:
            return
        if earlier is None and files.info(home.state.root, follow=True):
            files.make_directory(home.state.hook_traces)
        files.overwrite(path, data)
    except StateError:
        pass


def read(home: Home, hook: str) -> Trace | None:
    from fmlock.core.text import one_line

    path = home.state.hook_trace(hook)
    try:
        data, found = home.files.read_part(path, 0, _BYTES), home.files.info(path)
    except StateError:
        return None
    return Trace(one_line(data.decode("utf-8", "replace"), _BYTES), found.modified) if data and found else None
