"""Running work in a background thread, such as a git that scans a whole checkout."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def start_in_thread(work: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> Future[T]:
    """Start `work` in a thread of its own, and return its future."""
    pool = ThreadPoolExecutor(1)
    started = pool.submit(work, *arguments, **named)
    pool.shutdown(wait=False)
    return started
