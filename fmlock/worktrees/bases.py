"""Where a branch's own commits begin. Where history was rewritten, either guess could lose work, so the caller says."""

from fmlock.core.text import count, some
from fmlock.system import quoting
from fmlock.worktrees.progress import Progress, Remainder
from fmlock.worktrees.tree import Stopped, Tree


def to_land(tree: Tree, remainder: Remainder, *, head: str, source: str, target: str, with_base: bool) -> Remainder:
    """The remainder, less what the branch has only inherited from `source`, the branch it came from. Raises Stopped."""
    git, tip = tree.git, remainder.tip
    base = git.answer("merge-base", "--fork-point", f"refs/heads/{source}", head, may_say_no=True)
    if base not in remainder.commits:
        return remainder
    rows = git.run("cherry", "--abbrev", "-v", tip, base, *filter(None, [remainder.after])).split("\n")
    if not (foreign := [row[2:] for row in rows if row[:1] == "+"]):
        return Remainder(tip, git.commits(head, f"^{tip}", f"^{base}"), base)
    if with_base:
        return remainder
    fact = f"it builds on {count(len(foreign), 'commit')} from {source} that {target} lacks now: {some(foreign, 3)}"
    rebase = f"git rebase --onto {quoting.quote(target)} {base[:12]}"
    raise Stopped(fact, f"To leave that out, run `{rebase}`. To land it too, add `--with-base`.")


def require_unchanged(tree: Tree, progress: Progress, target: str, *, head: str, tip: str) -> None:
    """A rebase of an amended commit would bring only what it adds, and undo what the amendment took out."""
    if not (rewritten := progress.rewritten(tip)):
        return
    original, result = rewritten
    fork = tree.git.answer("merge-base", head, result, may_say_no=True)
    was = original if fork and tree.git.contains(original, fork) else result  # was the branch moved on to the result?
    hint = (
        f"To land the difference, run `git reset --soft {was[:12]}` and commit. "
        f"To keep what has landed, run `git rebase {quoting.quote(target)}`."
    )
    raise Stopped("one of its commits was rewritten or left out after it had landed", hint)
