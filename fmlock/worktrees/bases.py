"""Where a branch's own commits begin. Where history was rewritten, either guess could lose work, so the caller says."""

from fmlock.core.text import count, some
from fmlock.system import quoting
from fmlock.worktrees import origins
from fmlock.worktrees.tree import Stopped, Tree


def to_land(tree: Tree, target: str, *, head: str, tip: str, with_base: bool) -> tuple[list[str], str]:
    """The commits, and the one before them if the tip has only a copy of that. Raises Stopped."""
    commits, landed = origins.unlanded(tree, head, tip)
    if landed or not commits:
        return commits, landed
    _require_unchanged(tree, target, head=head, tip=tip)
    source = recorded if (recorded := origins.target_of(tree)) and tree.tip(recorded) else target
    base = tree.git("merge-base", "--fork-point", f"refs/heads/{source}", head, may_say_no=True)
    if base not in commits:
        return commits, ""
    if not (
        foreign := [row[2:] for row in tree.git("cherry", "--abbrev", "-v", tip, base).split("\n") if row[:1] == "+"]
    ):
        return tree.git("rev-list", head, f"^{tip}", f"^{base}", "--").split(), base
    if with_base:
        return commits, ""
    fact = f"it builds on {count(len(foreign), 'commit')} from {source} that {target} lacks now: {some(foreign, 3)}"
    rebase = f"git rebase --onto {quoting.quote(target)} {base[:12]}"
    raise Stopped(fact, f"To leave that out, run `{rebase}`. To land it too, add `--with-base`.")


def _require_unchanged(tree: Tree, target: str, *, head: str, tip: str) -> None:
    """A rebase of an amended commit would bring only what it adds, and undo what the amendment took out."""
    original, result = origins.last_landing(tree, tip) or (head, head)
    if tree.contains(head, result) or tree.contains(head, original):
        return
    fork = tree.git("merge-base", head, result, may_say_no=True)
    was = original if fork and tree.contains(original, fork) else result  # was the branch moved on to the result?
    hint = (
        f"To land the difference, run `git reset --soft {was[:12]}` and commit. "
        f"To keep what has landed, run `git rebase {quoting.quote(target)}`."
    )
    raise Stopped("one of its commits was rewritten or left out after it had landed", hint)
