"""Whether git is new enough for worktrees and landings, and whether a landing has left files that it cannot delete."""

from collections.abc import Iterator

from fmlock.core.findings import OK, PROBLEM, WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.home import Home
from fmlock.landing.scratch import Scratch
from fmlock.system import quoting
from fmlock.worktrees.tree import Stopped, require_new_git


def version(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check that git is new enough for worktrees and landings."""
    if checkout := Checkout.around(home.files, home.path):
        try:
            yield Finding(OK, "git", f"version {require_new_git(Git(checkout, home.system.environ))}")
        except Stopped as error:
            yield Finding(PROBLEM, "git", error.fact, error.hint)


def litter(home: Home, caller: Caller) -> Iterator[Finding]:
    """Warn of files in a landing's scratch folder that this user cannot delete."""
    checkout = Checkout.around(home.files, home.path)
    for scratch in Scratch.existing(home.system, checkout.common_dir) if checkout else ():
        if paths := scratch.litter():
            fact = f"a landing's check left files that this user cannot delete, in {scratch.folder}"
            fix = f"Run `sudo rm -rf {quoting.join(paths)}`. A container leaves none under `docker run --user`."
            yield Finding(WARNING, "landing", fact, fix)
