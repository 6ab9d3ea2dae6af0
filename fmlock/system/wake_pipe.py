"""How another thread ends a wait in the kernel."""

import os
import threading
from contextlib import suppress


class WakePipe:
    """A pipe whose `descriptor` is readable from a `ring` until the next `clear`."""

    def __init__(self) -> None:
        self.descriptor, self._writer = os.pipe()
        os.set_blocking(self._writer, False)  # type: ignore[attr-defined, unused-ignore]
        self._is_open = True
        self._lock = threading.Lock()  # after `close`, the numbers may be those of other files

    def ring(self) -> None:
        with self._lock, suppress(BlockingIOError):  # a full pipe is readable already
            if self._is_open:
                os.write(self._writer, b".")

    def clear(self) -> None:
        """Call it only when the pipe is readable."""
        os.read(self.descriptor, 65536)

    def close(self) -> None:
        with self._lock:
            self._is_open = False
            os.close(self.descriptor)
            os.close(self._writer)
