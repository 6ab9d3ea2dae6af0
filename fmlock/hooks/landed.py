"""Telling an owner what has landed in its checkout while it was idle."""

from contextlib import suppress

from fmlock.core.text import count, listing, one_line, some
from fmlock.harnesses.base import Reply
from fmlock.home import updates
from fmlock.home.updates import Update
from fmlock.hooks.call import HookCall
from fmlock.system.git import Checkout, GitRefused


def report(call: HookCall, *, is_heard: bool) -> Reply:
    """Raises Busy while the files are changing."""
    home, system = call.home, call.system
    notices = {path: each for path, each in updates.settle(home).items() if not system.is_to_be_renamed(path)}
    if not is_heard or not notices:
        return Reply("")
    for path in notices:
        system.rename_after_output(path, home.state.last_landing)
    told = [each for each in notices.values() if each]
    where = f" in {one_line(home.path, 300)}" * call.outside
    reply = Reply("")
    for each in (each for each in told if each.trouble):
        text = (
            f"fmlock: a landing{where} was cut short and could not be undone: {one_line(each.trouble, 300)}. "
            f"`git diff --stat {each.old[:12]} {each.new[:12]}` lists the files that may be half updated."
        )
        reply = reply.joined(Reply("", text, text))
    checkout = Checkout.around(home.files, home.path)
    landed = [each for each in told if checkout and not each.trouble and _has_happened(call, checkout, each)]
    return reply.joined(_news(call, checkout, landed, where)) if checkout and landed else reply


def _has_happened(call: HookCall, checkout: Checkout, update: Update) -> bool:
    with suppress(GitRefused):
        return checkout.contains(call.system.environ, f"refs/heads/{update.branch}", update.new)
    return False


def _news(call: HookCall, checkout: Checkout, landed: list[Update], where: str) -> Reply:
    environ, old, new = call.system.environ, landed[0].old, landed[-1].new
    sources, branch = some(list(dict.fromkeys(each.source for each in landed if each.source))), landed[-1].branch
    what = f"{sources} landed on {one_line(branch)}" if sources else f"{one_line(branch)} has landed, and was moved on"
    try:
        commits = checkout.titles(environ, old, new)
        paths = list(checkout.differences(environ, old, new))
    except GitRefused:
        text = f"fmlock: {what}{where}. Any file may have changed, so read before you edit."
        return Reply("", text, text)
    headline = f"fmlock: {what}{where}: {count(len(commits), 'commit')}, {count(len(paths), 'file')}."
    lines = [f"{headline} Uncommitted work is untouched.", listing(commits, 8)]
    lines += ["These files changed, so read them again before you edit:", listing(paths)] if paths else []
    lines += [f"All of it: git diff --stat {old[:12]} {new[:12]}"]
    return Reply("", "\n".join(lines), headline)
