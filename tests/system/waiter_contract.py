"""What every Waiter does. It imports nothing of the tests', so that it also runs as a script on the model of a Mac."""

import math
import queue
import subprocess
import threading
from contextlib import closing
from pathlib import Path

_PATIENCE, _QUIET = 60.0, 0.3


def start_waiting(waiter):
    """Returns a queue that gets the answer of one endless wait."""
    answers = queue.SimpleQueue()
    threading.Thread(target=lambda: answers.put(waiter.wait(math.inf)), daemon=True).start()
    return answers


def answer_to(waiter, act):
    answers = start_waiting(waiter)
    act()
    answer = answers.get(timeout=_PATIENCE)
    settle(waiter)
    return answer


def stays_asleep(answers):
    try:
        answers.get(timeout=_QUIET)
    except queue.Empty:
        return True
    return False


def settle(waiter):
    """Use up the returns that are still due. The last wait is ended by an interrupt."""
    while not stays_asleep(answers := start_waiting(waiter)):
        pass
    waiter.interrupt()
    assert answers.get(timeout=_PATIENCE) is False


def append(path):
    with open(path, "a") as file:
        file.write("x")


def tells_of_changes_and_whether_one_was_a_deletion(waiter, folder):
    path = folder / "a.status"
    assert answer_to(waiter, lambda: append(path)) is False
    assert answer_to(waiter, lambda: append(path)) is False
    assert answer_to(waiter, path.unlink) is True


def sleeps_through_names_that_do_not_matter(waiter, folder):
    answers = start_waiting(waiter)
    append(folder / "draft")
    append(folder / "draft")
    append(folder / "other")
    (folder / "other").unlink()
    assert stays_asleep(answers)
    (folder / "draft").rename(folder / "a.status")
    assert answers.get(timeout=_PATIENCE) is False


def tells_of_a_process_that_ends_or_has_ended(waiter, folder):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        waiter.watch_process(child.pid)
        assert answer_to(waiter, child.stdin.close) is False
    with subprocess.Popen(["true"]) as ended:
        pass
    waiter.watch_process(ended.pid)
    assert start_waiting(waiter).get(timeout=_PATIENCE) is False


def keeps_an_interrupt_for_the_next_wait(waiter, folder):
    for _ in range(70_000):  # more than a pipe holds
        waiter.interrupt()
    assert start_waiting(waiter).get(timeout=_PATIENCE) is False
    settle(waiter)


CHECKS = [
    tells_of_changes_and_whether_one_was_a_deletion,
    sleeps_through_names_that_do_not_matter,
    tells_of_a_process_that_ends_or_has_ended,
    keeps_an_interrupt_for_the_next_wait,
]


def run(check, opener, parent):
    (folder := Path(parent, "watched")).mkdir()
    with closing(opener([str(folder)], lambda name: name.endswith(".status"))) as waiter:
        settle(waiter)
        check(waiter, folder)
    with open(folder / "first", "wb"), open(folder / "second", "wb"), open(folder / "third", "wb"):
        waiter.interrupt()  # these have the numbers that it has closed
    assert [(folder / name).read_bytes() for name in ("first", "second", "third")] == [b""] * 3
