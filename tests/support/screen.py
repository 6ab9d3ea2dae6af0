"""A real terminal, for what differs there: colours, questions and job control."""

import os
import sys

from tests.support.world import eventually

_ATTACH = """import os, sys
os.login_tty(os.open(sys.argv[1], os.O_RDWR))
os.execvp(sys.argv[2], sys.argv[2:])"""


class Screen:
    """Runs `argv` below `parent`, with a new pseudo-terminal as its controlling one."""

    def __init__(self, parent, *argv, env=None, **options):
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        self._data, self._position = b"", 0
        env = {"TERM": "xterm", **(env or {})}
        self.running = parent.start(sys.executable, "-c", _ATTACH, os.ttyname(self._slave), *argv, env=env, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        os.close(self._slave)

    @property
    def text(self):
        try:
            while chunk := os.read(self._master, 65536):
                self._data += chunk
        except BlockingIOError:
            pass
        return self._data.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, wanted):
        """Waits for `wanted` to appear after whatever was expected last."""
        try:
            eventually(lambda: wanted in self.text[self._position :])
        except AssertionError:
            raise AssertionError(f"{wanted!r} never appeared in {self.text[self._position :]!r}") from None
        self._position = self.text.index(wanted, self._position) + len(wanted)

    def status(self):
        eventually(lambda: self.text is not None and self.running.done, "the end of the terminal's program")
        assert "Traceback" not in self.text
        return self.running.result().status
