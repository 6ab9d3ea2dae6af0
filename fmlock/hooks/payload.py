"""Reading a hook's payload without waiting for the end of input, which some harnesses never send."""

import os
import sys

from fmlock.core.codec import parse_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PAYLOAD_BYTES = 128 * 1024 * 1024
SILENCE_SECONDS = 3
_SMALL = 128 * 1024


def _arrives_within(seconds: float) -> bool:
    """Windows cannot ask a pipe: there a long wait is a plain read, and a short one is skipped."""
    import select

    return seconds >= 1 if sys.platform == "win32" else bool(select.select([0], [], [], seconds)[0])


def _next_chunk() -> bytes:
    if sys.platform != "win32" and not os.isatty(0):
        os.set_blocking(0, False)  # it has usually arrived, and `select` is slow to load
        try:
            return os.read(0, _SMALL)
        except BlockingIOError:
            pass
        finally:
            os.set_blocking(0, True)
    if not _arrives_within(SILENCE_SECONDS):
        raise ValueError(f"no complete JSON object arrived within {SILENCE_SECONDS}s")
    return os.read(0, _SMALL)


def read_payload() -> "dict[str, Any]":
    """Raises ValueError if standard input does not hold one JSON object."""
    data = bytearray()
    while True:
        try:
            data += (chunk := _next_chunk())
        except OSError as error:
            raise ValueError(f"standard input cannot be read: {error.strerror}") from None
        if len(data) > PAYLOAD_BYTES:
            raise ValueError(f"it is over the limit of {PAYLOAD_BYTES >> 20} MiB")
        if not chunk or bytes(data[:64]).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"", b"{"):
            return parse_object(bytes(data))
        # A large payload is spared being parsed at every chunk that happens to end in a brace.
        if chunk.rstrip().endswith(b"}") and (len(data) <= _SMALL or not _arrives_within(0.02)):
            try:
                return parse_object(bytes(data))
            except ValueError:
                continue
