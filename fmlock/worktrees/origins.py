"""Which branch a worktree came from, and which of its commits have yet to land there."""

import os
from contextlib import suppress

from fmlock.core.codec import Stored
from fmlock.system.git import GitRefused, reflog
from fmlock.worktrees.tree import Tree

_LANDINGS = 4


class Origin(Stored):
    target: str = ""
    start: str = ""  # the commit at which fmlock made the worktree, if it did
    ready_at: float = 0.0
    # The latest attempts, as HEAD:RESULT. One has landed if the target holds RESULT, whatever became of the process.
    landings: str = ""

    @property
    def attempts(self) -> list[tuple[str, str]]:
        return [each.partition(":")[::2] for each in self.landings.split()]


def read(tree: Tree) -> Origin:
    return tree.files.read_record(tree.state.origin, Origin) or Origin()


def write(tree: Tree, origin: Origin) -> None:
    tree.files.make_directory(tree.state.root, parents=False)
    tree.files.publish(tree.state.origin, origin.to_bytes())


def note_target(tree: Tree, target: str) -> None:
    if (origin := read(tree)).target != target:
        write(tree, origin.replace(target=target))


def note_attempt(tree: Tree, *, head: str, result: str, landed: str) -> None:
    """Before the target moves. The attempt that landed the commit `landed` is kept, however many fail after it."""
    origin = read(tree)
    earlier = [each for each in origin.attempts if each != (head, result)]
    kept = dict.fromkeys([*(each for each in earlier if each[0] == landed), *earlier[-_LANDINGS:], (head, result)])
    write(tree, origin.replace(landings=" ".join(map(":".join, kept))))


def target_of(tree: Tree) -> str:
    """Empty if nothing says. For a worktree that another tool made, the branch's reflog does."""
    files, branch, origin = tree.files, tree.branch, read(tree)
    if origin.target or not tree.checkout.is_linked:
        return origin.target
    log = reflog(files, os.path.join(tree.checkout.common_dir, "logs", "refs", "heads", branch)) if branch else []
    at, message = log[0] if log else (0, "")
    start = message.partition("branch: Created from ")[2].removeprefix("refs/heads/").removeprefix("refs/remotes/")
    # Its remote's copy, as `origin/main`, stands for a branch.
    for name in (start, start.partition("/")[2]) if start not in ("", "HEAD") else ():
        if name not in ("", branch) and tree.tip(name):
            return name
    found = (tree.main.checkout.branches_at(files, at) if at else {tree.main.branch}) - {branch}
    return found.pop() if len(found) == 1 and "(no branch)" not in found else ""


def unlanded(tree: Tree, head: str, tip: str) -> tuple[list[str], str]:
    """The commits, newest first. And the last that has landed as a copy, if the branch was not moved on to that."""
    commits = tree.git("rev-list", head, f"^{tip}", "--").split()
    for original, result in reversed(read(tree).attempts):
        if original in commits and _is_in(tree, tip, result):
            return tree.git("rev-list", head, f"^{tip}", f"^{original}", "--").split(), original
    return commits, ""


def last_landing(tree: Tree, tip: str) -> tuple[str, str] | None:
    """The branch's head then, and the commit that it became."""
    return next((each for each in reversed(read(tree).attempts) if _is_in(tree, tip, each[1])), None)


def _is_in(tree: Tree, tip: str, result: str) -> bool:
    with suppress(GitRefused):  # git has pruned what never landed
        return result.isalnum() and tree.contains(tip, result)
    return False
