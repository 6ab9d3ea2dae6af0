"""Whether the state directory is safe from `git clean`, and out of the way of `git add`."""

from collections.abc import Iterator

from fmlock.core.findings import PROBLEM, WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.home import Home, git_clean_guard
from fmlock.home.locate import own_state


def check(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check that git ignores the state directory, and that no `!` pattern overrides fmlock's exclusion of it."""
    if home.state.root != own_state(home.path).root or git_clean_guard.exclude_file(home) is None:
        return
    if git_clean_guard.is_in_gits_way(home):
        fact = f"git does not ignore {home.state.root}, so `git add -A` fails on it"
        yield Finding(PROBLEM, "storage", fact, "Run `fmlock init`.")
    elif path := git_clean_guard.overruling_file(home):
        fact = f"a `!` line in {path} keeps fmlock from hiding its state, so `git stash pop` fails after `git stash -a`"
        yield Finding(WARNING, "storage", fact, "Use `git stash -u` in this project.")
