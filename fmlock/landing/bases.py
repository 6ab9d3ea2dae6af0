"""Finding where a branch's own commits begin.

Where history was rewritten, either guess could lose work, so the landing stops and the caller has to choose.
"""

from fmlock.core.text import comma_list, count, one_line
from fmlock.system import quoting
from fmlock.worktrees import origins
from fmlock.worktrees.progress import BranchProgress, Remainder
from fmlock.worktrees.tree import ProjectCheckout, Stopped


def to_land(
    tree: ProjectCheckout, remainder: Remainder, *, head: str, source: str, target: str, with_base: bool
) -> Remainder:
    """The remainder without the commits inherited from `source`, the branch that this branch came from.

    If the target lacks their changes, raises Stopped, or keeps them under `with_base`.
    """
    git, tip = tree.git, remainder.tip
    base = git.answer("merge-base", "--fork-point", f"refs/heads/{source}", head, may_say_no=True)
    if base not in remainder.commits:
        return remainder
    rows = git.run("cherry", "--abbrev", "-v", tip, base, *filter(None, [remainder.after])).split("\n")
    if not (foreign := [row[2:] for row in rows if row[:1] == "+"]):
        return Remainder(tip, git.commits(head, f"^{tip}", f"^{base}"), base)
    if with_base:
        return remainder
    fact = (
        f"it builds on {count(len(foreign), 'commit')} from {source} that {target} lacks now: {comma_list(foreign, 3)}"
    )
    rebase = f"git rebase --onto {quoting.quote(target)} {base[:12]}"
    raise Stopped(fact, f"To leave that out, run `{rebase}`. To land it too, add `--with-base`.")


def require_own(tree: ProjectCheckout, remainder: Remainder, *, head: str, branch: str, target: str) -> None:
    """Raises Stopped if commits of another line of work, such as a release's, would land with the branch.

    For a landing whose target nobody has named.
    """
    git, span = tree.git, (head, f"^{remainder.tip}", f"^{remainder.after or remainder.tip}")
    again = f"Name its target, even if that is {target}: `{tree.fmlock} land --onto BRANCH`."
    if not (git.contains(head, remainder.tip) or git.run("merge-base", head, remainder.tip, may_say_no=True)):
        raise Stopped(f"it has no history in common with {target}", again)
    alone = set(git.commits(*span, "--not", f"--exclude={branch}", "--branches", "--remotes", "--tags"))
    if len(alone) == len(remainder.commits):
        return
    log = git.reflog("HEAD")
    if not log and origins.has_made(tree, branch):  # without a reflog, nothing says which commits are its own
        return
    written = {each.commit for each in log if each.is_writing or each.message.startswith(("rebase", "merge", "pull"))}
    # Commits that the branch merged are wanted, and so are those that a remote's copy of the target has.
    copies = (f"--remotes=*/{target}", *filter(None, [git.upstream(target)]))
    if foreign := [
        each for each in git.commits("--first-parent", *span, "--not", *copies) if each not in alone | written
    ]:
        holders = git.run(
            "for-each-ref",
            "--format=%(refname:short)",
            f"--contains={foreign[0]}",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        )
        other = next((one_line(each) for each in holders.split() if each != branch), "another branch")
        raise Stopped(f"it builds on {count(len(foreign), 'commit')} of {other} that {target} lacks", again)


def require_unchanged(tree: ProjectCheckout, progress: BranchProgress, target: str, *, head: str, tip: str) -> None:
    """Raises Stopped if a commit of the branch was rewritten or dropped after it had landed.

    A rebase of an amended commit would bring only what it adds, and undo what the amendment took out.
    """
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
