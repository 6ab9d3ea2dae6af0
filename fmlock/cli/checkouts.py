"""What `worktree` and `land` share: the checkout that they run in, and where their progress goes."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from fmlock.cli.options import Invocation, tell
from fmlock.core.text import one_line, quoted
from fmlock.errors import Misuse, NoHome
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.home.locate import Homes
from fmlock.home.nested import homes_below
from fmlock.worktrees import relocating
from fmlock.worktrees.commands import ProgressOutput
from fmlock.worktrees.tree import ProjectCheckout, Stopped


def current_checkout(run: Invocation) -> ProjectCheckout:
    """The checkout that the command runs in, after repairing the worktrees of a project that has moved.

    A worktree is entered at its top, which may be above the project. The error then names the folder to run in.
    """
    try:
        repair_worktrees(run, run.places.get("home") or run.system.working_directory())
        return ProjectCheckout.of(run.home)
    except NoHome as error:
        checkout = Checkout.around(run.system.files, error.start)
        main = worktrees.main_root(run.system, checkout) if checkout and checkout.is_linked else ""
        below = homes_below(Homes(run.system, None), main) if main else []
        if not (checkout and below):
            raise
        folder = os.path.join(checkout.root, os.path.relpath(below[0].main, main))
        raise Misuse(error.fact, f"Run this in {folder}.") from None


def repair_worktrees(run: Invocation, folder: str, *, insist: bool = False) -> None:
    """Reconnect the worktrees of a project that was moved or renamed, and tell the user.

    Call this before locating the home, since such a worktree leads to no project.
    """
    if paths := relocating.repair(run.system, folder, insist=insist):
        tell(relocating.repaired_message(paths))


@contextmanager
def progress_output(run: Invocation) -> Iterator[ProgressOutput]:
    """Yield the progress output for a long command, and treat SIGTERM as Ctrl-C.

    A person at a terminal sees a child command's output as it comes. Anyone else gets the end of it, if it fails.
    """
    is_live = sys.stderr.isatty() and run.is_person

    def echo(chunk: bytes) -> None:
        if is_live:
            with suppress(OSError):
                click.echo(chunk, err=True, nl=False)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    try:
        yield ProgressOutput(lambda text: tell(one_line(text, 600)), echo)
    except Stopped as error:
        if error.output and not is_live:
            click.echo(quoted(error.output, 3000), err=True)
        raise
