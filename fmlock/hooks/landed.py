"""Telling an owner what has landed in its checkout while it was idle."""

from contextlib import suppress
from itertools import pairwise

from fmlock.agents.hooks import Reply
from fmlock.core.text import comma_list, count, listing, one_line
from fmlock.errors import GitRefused
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.home import Home
from fmlock.lock import updates
from fmlock.lock.updates import Update
from fmlock.recipes import stale


def report(home: Home, *, is_heard: bool, is_outside: bool) -> Reply:
    """Wait for a landing in progress, then tell the owner of the landings that it has not heard of.

    Without `is_heard` the news is kept for a later hook. Raises Busy while the files are changing.
    """
    system = home.system
    notices = {path: each for path, each in updates.settled_notices(home).items() if not system.is_to_be_renamed(path)}
    if not is_heard or not notices:
        return Reply("")
    for path in notices:
        system.rename_after_output(path, home.state.last_landing)
    told = [each for each in notices.values() if each]
    where = f" in {one_line(home.path, 300)}" if is_outside else ""
    reply = Reply("")
    for each in (each for each in told if each.trouble):
        text = (
            f"fmlock: a landing{where} was cut short and could not be undone: {one_line(each.trouble, 300)}. "
            f"`git diff --stat {each.old[:12]} {each.new[:12]}` lists the files that may be half updated."
        )
        reply = reply.joined(Reply("", text, text))
    if (checkout := Checkout.around(home.files, home.path)) is None:
        return reply
    git = Git(checkout, system.environ)
    landed = [each for each in told if not each.trouble and _has_happened(git, each)]
    return reply.joined(_news(home, git, landed, where)) if landed else reply


def _has_happened(git: Git, update: Update) -> bool:
    """Did this landing really move its branch?"""
    with suppress(GitRefused):
        ref = f"refs/heads/{update.branch}"
        if git.contains(ref, update.new):
            return True
        # A `git pull --rebase` may have rewritten the commit since. A reflog entry alone is no proof, since git logs a
        # move before it makes it.
        return any(each.commit == update.new and "rebase" in then.message for each, then in pairwise(git.reflog(ref)))
    return False


def _spans(landed: list[Update]) -> list[tuple[str, str]]:
    """The (old, new) commit ranges that the landings added, with adjacent ranges merged.

    Commits between two ranges came some other way.
    """
    spans: list[tuple[str, str]] = []
    for each in landed:
        start = spans.pop()[0] if spans and spans[-1][1] in (each.old, each.new) else each.old
        spans.append((start, each.new))
    return spans


def _news(home: Home, git: Git, landed: list[Update], where: str) -> Reply:
    """Describe the landed commits and the changed files, for the model and in brief for the user."""
    spans = _spans(landed)
    sources, branch = comma_list(list(dict.fromkeys(each.source for each in landed if each.source))), landed[-1].branch
    what = f"{sources} landed on {one_line(branch)}" if sources else f"{one_line(branch)} has landed, and was moved on"
    try:
        commits = [title for span in reversed(spans) for title in git.titles(*span)]
        paths = sorted({path for span in spans for path in git.differences(*span)})
    except GitRefused:
        text = f"fmlock: {what}{where}. Any file may have changed, so read before you edit."
        return Reply("", text, text)
    headline = f"fmlock: {what}{where}: {count(len(commits), 'commit')}, {count(len(paths), 'file')}."
    lines = [f"{headline} Uncommitted work is untouched.", listing(commits, 8)]
    lines += ["These files changed, so read them again before you edit:", listing(paths)] if paths else []
    if advice := stale.advice(home, git, paths):
        lines.insert(1, advice)  # before the lists, since a long notice is cut at its end
        headline = f"{headline} {advice}"
    lines += ["All of it: " + "; ".join(f"git diff --stat {old[:12]} {new[:12]}" for old, new in spans[-5:])]
    return Reply("", "\n".join(lines), headline)
