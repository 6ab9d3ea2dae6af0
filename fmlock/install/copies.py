"""Updating the copies of registrations that `fmlock worktree` puts in linked worktrees.

If left alone, their hooks would outlast this installation of fmlock.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath

from attrs import evolve

from fmlock.agents.setup import TEAM_MARK, Registration, is_ours
from fmlock.errors import GitRefused
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.install import excludes, survey
from fmlock.install.changes import FileChanges
from fmlock.install.merging import merge
from fmlock.system.machine import System


class Copies:
    """The copies of one project's registration files in its linked worktrees."""

    def __init__(self, system: System, checkout: Checkout, project: str) -> None:
        self._system, self._checkout, self._project = system, checkout, project

    def merge(self, entry: Registration, changes: FileChanges) -> list[str]:
        """Plans the same change to each copy of the entry's file. Returns the folders that this may leave empty."""
        if not (name := self._checkout.relative(entry.file)):
            return []
        emptied: list[str] = []
        for other in self._worktrees_with_copies:
            copy = evolve(entry, file=os.path.join(other.root, name))
            text = survey.text_of(self._system, copy.file)
            if not is_ours(text) or TEAM_MARK in text or other.relative(copy.file) != name:
                continue
            with suppress(ValueError, GitRefused):  # what is wrong in a worktree must not stop this checkout's `init`
                if not Git(other, self._system.environ).run("ls-files", "--", name):
                    edit = changes.edit(copy.file)
                    edit.after = merge(edit.after, copy, {})
                    folders = [os.path.join(other.root, each) for each in PurePath(name).parents[:-1]]
                    if edit.action == "remove":
                        emptied += folders
        return emptied

    @cached_property
    def _worktrees_with_copies(self) -> list[Checkout]:
        """The linked worktrees in which `init` was not run. Empty unless this checkout is the copies' source."""
        checkout = self._checkout
        text = survey.text_of(self._system, checkout.exclude_file)
        project = checkout.relative(self._project) or ""

        def has_copies(each: Checkout) -> bool:
            label = excludes.label(each, os.path.join(each.root, project))
            return each.is_linked and not excludes.has_block(text, label)

        is_source = worktrees.main_root(self._system, checkout) in ("", checkout.root) and not has_copies(checkout)
        return list(filter(has_copies, worktrees.others(self._system, checkout))) if is_source else []
