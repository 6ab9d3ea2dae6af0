"""Findings on how git affects a registration, for `init` and `doctor`."""

from collections.abc import Iterator

from fmlock.agents.base import Harness
from fmlock.agents.setup import Hooks, Plugin, Site
from fmlock.core.findings import OK, WARNING, Finding
from fmlock.core.text import one_line
from fmlock.git.checkout import Checkout
from fmlock.install import survey
from fmlock.system import quoting
from fmlock.system.machine import System

UNSEEN = "in a worktree that `fmlock worktree` did not make, a new session lacks these hooks and is not guarded"


def refused(system: System, project: str) -> Iterator[Finding]:
    """A warning if git refuses to work in the project's repository."""
    checkout = Checkout.around(system.files, project)
    if checkout and (refusal := survey.refusal_of(system, checkout)):
        message = (
            f"git refuses this repository ({one_line(refusal.fact, 400)}), so fmlock cannot tell whether git tracks "
            "the files that it changes, nor hide them from git"
        )
        cure = f"If you trust the folder, run `{one_line(refusal.hint, 1000)}`" if refusal.hint else "Put that right"
        yield Finding(WARNING, "git", message, f"{cure}, then `fmlock init` again.")


def tracked(harness: Harness, site: Site, path: str) -> Finding:
    """The warning that git tracks a file with a registration in it, and so can undo the registration."""
    message = "git tracks this file, so `git stash` or `git restore` removes fmlock from it without a word"
    init = quoting.join(["fmlock", "init", site.project, "--agent", harness.name])
    cure = f"Move it to your own settings: `{init} --uninstall && {init} --user{' --mcp' if site.mcp else ''}`."
    return Finding(WARNING, path, message, cure)


def hidden(path: str) -> Finding:
    """The note that git has been made to ignore one of the user's own files."""
    message = "it is yours, and git now ignores it, since it also holds paths of this machine"
    return Finding(OK, path, message, "To commit it, run `fmlock init --team`.")


def unseen_in_worktrees(system: System, harness: Harness, site: Site) -> Iterator[Finding]:
    """A finding if the agent would lack the project's hooks in a linked worktree.

    An untracked file is in no other checkout, and only some agents look for it in the main checkout.
    """
    if site.user or site.shared or harness.finds_main_hooks or not (site.repository == site.worktree != ""):
        return
    if not has_user_hooks(system, harness, site):
        cure = f"`fmlock init --user --agent {harness.name}` covers every worktree."
        checkout = Checkout.around(system.files, site.project)
        has_any = checkout and checkout.record_names(system.files)
        yield Finding(WARNING if has_any else OK, harness.title, UNSEEN, cure)


def has_user_hooks(system: System, harness: Harness, site: Site) -> bool:
    """Do the user's own settings for this agent have fmlock's hooks?"""
    entries = harness.entries(survey.site_of(system, site.project, None, user=True))
    return any(isinstance(each, Hooks | Plugin) and survey.is_present(system, each) for each in entries)
