"""How much of a branch has landed: by ancestry, by fmlock's record, or by content."""

from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from attrs import evolve, frozen

from fmlock.errors import GitRefused
from fmlock.git import content
from fmlock.worktrees import origins
from fmlock.worktrees.tree import ProjectCheckout

_REWRITING = ("commit (amend)", "reset:", "rebase")  # how their entries in a reflog begin
_FORMER_HEADS = 5


@frozen(slots=False)
class Remainder:
    """The commits of a branch that have not landed on `tip`."""

    tip: str
    commits: list[str]  # newest first
    after: str = ""  # the commit before them, if the tip has only a copy of that
    upstream: str = ""  # the name of the remote's branch, if `tip` is of that and not of the target


@frozen(slots=False)
class Upstream:
    """The remote branch that a local branch tracks, and its last fetched commit."""

    name: str
    tip: str

    @classmethod
    def of(cls, tree: ProjectCheckout, branch: str) -> "Upstream | None":
        ref = tree.git.upstream(branch)
        return cls(ref.removeprefix("refs/remotes/"), tip) if ref and (tip := tree.git.commit(ref)) else None


class BranchProgress:
    """Works out how much of `branch`, at the commit `head`, a target's tip already has."""

    def __init__(self, tree: ProjectCheckout, branch: str, head: str) -> None:
        self._tree, self._git, self._head = tree, tree.git, head
        self._branch, self._attempts = branch, origins.attempts(tree, branch)[::-1]

    def overall(self, tip: str, upstream: Upstream | None) -> Remainder:
        """What has yet to land, on `tip` or on the upstream, whichever lacks less."""
        return self.or_upstream(self.towards(tip), upstream)

    def or_upstream(self, local: Remainder, upstream: Upstream | None) -> Remainder:
        """The remainder towards the target's upstream, if that has more of the branch than the target has."""
        if not (upstream and local.commits) or upstream.tip == local.tip:
            return local
        remote = evolve(self.towards(upstream.tip), upstream=upstream.name)
        return remote if len(remote.commits) < len(local.commits) else local

    def towards(self, tip: str) -> Remainder:
        """What `tip` lacks of the branch, not counting commits that have landed as copies."""
        git, head = self._git, self._head
        commits = git.commits(head, f"^{tip}")
        after = next((was for was, result in self._attempts if was in commits and self._is_in(tip, result)), "")
        if after:
            commits = git.commits(head, f"^{tip}", f"^{after}")
        # What an amendment takes out of a landed commit is still in the tip, however much of the rest is there too.
        if commits and (copied := content.newest_present(git, head, tip)) in commits and not self.rewritten(tip):
            return Remainder(tip, git.commits(head, f"^{tip}", f"^{copied}"), copied)
        return Remainder(tip, commits, after)

    def last_landing(self, tip: str) -> tuple[str, str] | None:
        """The latest attempt that landed in `tip`: the branch's head then, and the commit that it became."""
        return next((each for each in self._attempts if self._is_in(tip, each[1])), None)

    def rewritten(self, tip: str) -> tuple[str, str] | None:
        """A head of the branch that has landed, and what it became, if the branch no longer builds on that."""
        last = self.last_landing(tip)
        if last and not any(self._is_in(self._head, each) for each in last):
            return last
        if self._git.contains(self._head, tip):  # then it builds on all that has landed
            return None
        return next(((each, each) for each in self._replaced if self._has_landed_without_us(each, tip)), None)

    @cached_property
    def _replaced(self) -> list[str]:
        """The latest heads with work of its own that an amendment, a reset or a rebase has taken off the branch."""
        log = self._git.reflog(f"refs/heads/{self._branch}") if self._branch else []
        own = {each.commit for each in log if each.is_writing} | {result for _, result in self._attempts}
        former = [
            each.commit for each, then in pairwise(log) if each.commit in own and then.message.startswith(_REWRITING)
        ]
        return [each for each in former[::-1][:_FORMER_HEADS] if not self._is_in(self._head, each)]

    def _has_landed_without_us(self, former: str, tip: str) -> bool:
        """Did a `former` head land after the branch forked, while what replaced it would still change the tip?"""
        fork = self._git.answer("merge-base", self._head, tip, may_say_no=True)
        if fork in ("", tip) or self._is_present(fork, former) or not self._is_present(tip, former):
            return False
        return content.would_change(self._git, former, self._head, tip)

    def was_landed_by_us(self, tip: str) -> bool:
        """Has `fmlock land` ever landed the branch, or found it landed?"""
        return bool(self.last_landing(tip)) or any(self._is_present(tip, was) for was, _ in self._attempts[:1])

    def has_delivered(self, tip: str) -> bool:
        """Does the tip have work that was committed in this worktree? A rebase or a pull alone is no work."""
        if self.was_landed_by_us(tip):
            return True
        written = [each.commit for each in self._git.reflog("HEAD") if each.is_writing]
        return bool(written) and self._is_present(tip, written[-1])

    def _is_present(self, tip: str, commit: str) -> bool:
        """Does `tip` have this commit, by ancestry or by content?"""
        return self._is_in(tip, commit) or (
            commit.isalnum() and content.newest_present(self._git, commit, tip) == commit
        )

    def _is_in(self, tip: str, commit: str) -> bool:
        """Does `tip` have this commit by ancestry? False if git does not know the commit."""
        with suppress(GitRefused):  # git has pruned what never landed
            return commit.isalnum() and self._git.contains(tip, commit)
        return False
