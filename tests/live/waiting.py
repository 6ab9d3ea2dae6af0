"""Waiting on a condition."""

import time

PATIENCE = 90  # Seconds. Only a failing test waits this long, so it is sized for a loaded machine.


def until(condition, what, timeout=PATIENCE):
    """Return the condition's first true value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.1)
    return value
