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
_CHUNK_BYTES = 128 * 1024


class _ScannerOptions:
    """The attributes that the C scanner of `json` reads from a `JSONDecoder`."""

    strict = True
    parse_float = parse_constant = float
    parse_int = int
    object_hook = object_pairs_hook = array_hook = None


def parse(data: bytes) -> "Json":
    """Parses `data` as one JSON object, or raises ValueError.

    It tries the C half of `json` first, since the Python half takes too long to load. The C half is private and changes
    between versions, so only its success is trusted. After any failure, `json` itself decides.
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
    """Standard input, read once and kept, since the fast path and then the ordinary code may both ask for it."""

    def __init__(self) -> None:
        self._data: bytes | ValueError | None = None

    @property
    def arrived(self) -> bytes | None:
        """The bytes that `read` got: empty if it failed, and None if it has not been called."""
        return b"" if isinstance(self._data, ValueError) else self._data

    def read(self) -> bytes:
        """The bytes of one JSON object, or else whatever input there is. Raises ValueError if neither can be read."""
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
    """Does standard input become readable within `seconds`?

    Windows cannot poll a pipe. There a long wait says yes, so that a blocking read follows, and a short one says no.
    """
    import select  # slow to load, and the payload has usually arrived

    return seconds >= 1 if sys.platform == "win32" else bool(select.select([0], [], [], seconds)[0])


def _next_chunk() -> bytes:
    """Reads the next bytes of standard input, or b"" at its end. Raises ValueError if none arrive in time."""
    if sys.platform != "win32" and not os.isatty(0):
        os.set_blocking(0, False)
        try:
            return os.read(0, _CHUNK_BYTES)
        except BlockingIOError:
            pass
        finally:
            os.set_blocking(0, True)
    if not _arrives_within(SILENCE_SECONDS):
        raise ValueError(f"no complete JSON object arrived within {SILENCE_SECONDS}s")
    return os.read(0, _CHUNK_BYTES)


def _read() -> bytes:
    """Reads standard input until it holds one JSON object, ends, or is clearly not an object."""
    data = bytearray()
    while True:
        data += (chunk := _next_chunk())
        if len(data) > PAYLOAD_BYTES:
            raise ValueError(f"it is over the limit of {PAYLOAD_BYTES >> 20} MiB")
        if not chunk or bytes(data[:64]).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"", b"{"):
            return bytes(data)
        # Parse a large payload only when input pauses, not at every chunk that happens to end in a brace.
        if chunk.rstrip().endswith(b"}") and (len(data) <= _CHUNK_BYTES or not _arrives_within(0.02)):
            try:
                parse(bytes(data))
            except (ValueError, RecursionError):
                continue
            return bytes(data)
