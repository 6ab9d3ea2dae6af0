"""Reading a hook's payload without waiting for the end of input, which some harnesses never send."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`
import sys

from fmlock.core.codec import parse_object
from fmlock.system.lean_os import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PAYLOAD_BYTES = 128 * 1024 * 1024
SILENCE_SECONDS = 3
_SMALL = 128 * 1024


def _give_up(*_: object) -> None:
    raise ValueError(f"no complete JSON object arrived within {SILENCE_SECONDS}s")


def _more_is_coming() -> bool:
    """Spares a large payload from being parsed at every chunk that happens to end in a brace."""
    if sys.platform == "win32":
        return False
    import select

    return bool(select.select([0], [], [], 0.02)[0])


def read_payload() -> "dict[str, Any]":
    """Raises ValueError if standard input does not hold one JSON object."""
    alarm = getattr(_signal, "alarm", None)
    if alarm:
        _signal.signal(_signal.SIGALRM, _give_up)
    data = bytearray()
    while True:
        try:
            if alarm:
                alarm(SILENCE_SECONDS)
            chunk = os.read(0, _SMALL)
        except OSError as error:
            raise ValueError(f"standard input cannot be read: {error.strerror}") from None
        finally:
            if alarm:
                alarm(0)
        data += chunk
        if len(data) > PAYLOAD_BYTES:
            raise ValueError(f"it is over the limit of {PAYLOAD_BYTES >> 20} MiB")
        if not chunk or bytes(data[:64]).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"", b"{"):
            return parse_object(bytes(data))
        if chunk.rstrip().endswith(b"}") and (len(data) <= _SMALL or not _more_is_coming()):
            try:
                return parse_object(bytes(data))
            except ValueError:
                continue
