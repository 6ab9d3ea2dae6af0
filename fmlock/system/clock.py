"""Time, and waiting for a while."""

import time
from collections.abc import Callable, Iterator


class Clock:
    """The real clocks, and retry loops built on them."""

    def now(self) -> float:
        """The wall clock, for people. It can step, so nothing about ownership reads it."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds on a clock that all processes of this boot share."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def tries(self, seconds: float, pause: float, *, first_pause: float = 0.0) -> Iterator[float]:
        """Pace a retry loop for `seconds`: yield the seconds left at once, and again after each pause.

        `first_pause` doubles until it reaches `pause`. The last try always has no time left, even after a try that
        overran, so that the caller knows when to report failure.
        """
        deadline, step, left = self.monotonic() + seconds, first_pause or pause, seconds
        yield left
        while left > 0:
            self.sleep(max(0.0, min(step, deadline - self.monotonic())))
            step = min(2 * step, pause)
            yield (left := deadline - self.monotonic())

    def wait_until(self, condition: Callable[[], object], seconds: float, pause: float) -> bool:
        """Poll `condition` for up to `seconds`, and return whether it became true."""
        return any(condition() for _ in self.tries(seconds, pause))
