"""Showing what `init` proposes, and asking whether to accept it."""

import os

import click

from fmlock.cli.options import Invocation
from fmlock.core.text import comma_list
from fmlock.install.proposals import Proposal


def is_accepted(run: Invocation, proposals: list[Proposal], project: str, *, yes: bool, dry_run: bool) -> bool:
    """Show the proposals, and return whether the user accepts them. Only a person at a terminal is asked."""
    run.say(f"\nProposed, so that worktrees are ready to work in:\n{_by_file(proposals, project)}\n")
    if dry_run:
        return False
    may_ask = run.is_person and not run.as_json and os.isatty(0) and os.isatty(1)
    if yes or (may_ask and run.asks("Set this up, and approve the commands?")):
        return True
    who = "run" if run.is_person else "the user can run"
    run.say(f"None of that was set up. To accept it, {who} this again with --yes.")
    return False


def _by_file(proposals: list[Proposal], project: str) -> str:
    """The proposals as text, grouped by the file that they change.

    Nothing is cut short, since the user is to approve it.
    """
    width, lines = max(len(each.subject) for each in proposals), []
    for file in dict.fromkeys(each.file for each in proposals):
        name = click.format_filename(file.removeprefix(os.path.join(project, "")))
        sources = next((each.sources for each in proposals if each.file == file and each.sources), ())
        lines.append(f"  in {name}, going by {comma_list(list(sources))}" if sources else f"  in {name}")
        lines += [f"    {each.subject:{width}}  {each.change}" for each in proposals if each.file == file]
    return "\n".join(lines)
