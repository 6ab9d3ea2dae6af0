"""Reading a hook's payload without waiting for the end of input, which some agents never send."""

import sys

if sys.platform == "linux":
    import posix as os  # as in machine.py
else:
    import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

PAYLOAD_BYTES = 128 * 1024 * 1024
SILENCE_SECONDS = 3
_SMALL = 128 * 1024


class _ScannerOptions:
    strict = True
    parse_float = parse_constant = float
    parse_int = int
    object_hook = object_pairs_hook = array_hook = None


def parse(data: bytes) -> "Json":
    """The JSON object in `data`, by the C half of `json`, since the other half takes longer to load than a hook has.

    That is private and changes between versions, so it may only succeed. All else is for `json` to judge.
    """
    text = data.decode("utf-8", "replace").lstrip("\ufeff").strip(" \t\r\n")
    try:
        from _json import make_scanner

        value, end = make_scanner(_ScannerOptions)(text, 0)  # type: ignore[arg-type]
    except Exception:
        end = -1
    if end != len(text):
        import json

        value = json.loads(text)
    if not isinstance(value, dict):
        raise ValueError("not one JSON object")
    return value


class Input:
    """Standard input, which the fast path and then the ordinary code may both ask for."""

    def __init__(self) -> None:
        self._data: bytes | ValueError | None = None

    @property
    def arrived(self) -> bytes | None:
        """What has been read. None if nobody has asked."""
        return b"" if isinstance(self._data, ValueError) else self._data

    def read(self) -> bytes:
        """One JSON object, or else all that there is. Raises ValueError if neither can be had."""
        if self._data is None:
            try:
                self._data = _read()
            except OSError as error:
                self._data = ValueError(f"standard input cannot be read: {error.strerror}")
            except ValueError as error:
                self._data = error
        if isinstance(self._data, ValueError):
            raise self._data
        return self._data


def _arrives_within(seconds: float) -> bool:
    """Windows cannot ask a pipe: there a long wait is a plain read, and a short one is skipped."""
    import select  # slow to load, and the payload has usually arrived

    return seconds >= 1 if sys.platform == "win32" else bool(select.select([0], [], [], seconds)[0])


def _next_chunk() -> bytes:
    if sys.platform != "win32" and not os.isatty(0):
        os.set_blocking(0, False)
        try:
            return os.read(0, _SMALL)
        except BlockingIOError:
            pass
        finally:
            os.set_blocking(0, True)
    if not _arrives_within(SILENCE_SECONDS):
        raise ValueError(f"no complete JSON object arrived within {SILENCE_SECONDS}s")
    return os.read(0, _SMALL)


def _read() -> bytes:
    data = bytearray()
    while True:
        data += (chunk := _next_chunk())
        if len(data) > PAYLOAD_BYTES:
            raise ValueError(f"it is over the limit of {PAYLOAD_BYTES >> 20} MiB")
        if not chunk or bytes(data[:64]).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"", b"{"):
            return bytes(data)
        # A large payload is spared being parsed at every chunk that happens to end in a brace.
        if chunk.rstrip().endswith(b"}") and (len(data) <= _SMALL or not _arrives_within(0.02)):
            try:
                parse(bytes(data))
            except (ValueError, RecursionError):
                continue
            return bytes(data)
