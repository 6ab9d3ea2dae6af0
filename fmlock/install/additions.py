"""What the user has let `init` add beside the hooks, recorded so that `--uninstall` removes that and no more.

The record lies in the git folder: no `git clean` reaches it there, and no clone brings one along.
"""

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from attrs import define, field, frozen

from fmlock.agents.setup import Approval
from fmlock.core import codec
from fmlock.core.codec import short_hash
from fmlock.git.checkout import Checkout
from fmlock.home.state_dir import StateDir
from fmlock.install import excludes, survey
from fmlock.install.changes import FileChanges, Unusable, remove_if_empty
from fmlock.install.copies import Copies
from fmlock.install.merging import Empties, merge
from fmlock.system.files import lineage
from fmlock.system.machine import System


@frozen(slots=False)
class Addition:
    """One thing that `init` added: `value` in the list at `keys`, or without keys a new file with `value` as text."""

    agent: str  # empty for the project's own files
    file: str  # relative to the checkout's root, if it is in the checkout
    keys: tuple[str, ...]
    value: str
    comments: bool = False
    is_member: bool = False  # `value` is the member at `keys`, not a list item


@define
class _Record:
    """The stored list of one project's additions, and what is needed to undo them."""

    additions: list[Addition] = field(factory=list)
    empties: dict[str, Empties] = field(factory=dict)
    folders: list[str] = field(factory=list)  # folders that were created to hold the additions
    checkout: str = ""  # the checkout's root when this was written


def _parse(text: str | None) -> _Record:
    """The record in this text, or an empty record if the text is missing or damaged."""
    with suppress(ValueError):
        return codec.loads(text or "{}", _Record)
    return _Record()


class Additions:
    """Plans the adding and withdrawing of one project's additions in `changes`, which the caller writes."""

    def __init__(self, system: System, checkout: Checkout, project: str, changes: FileChanges) -> None:
        self._checkout, self._changes, self._copies = checkout, changes, Copies(system, checkout, project)
        self._label = excludes.label(checkout, project) + " (proposed)"
        name = short_hash(checkout.relative(project) or "")
        self._edit = changes.edit(StateDir.of_checkout(checkout.git_dir).additions(name))
        record = self._record = _parse(self._edit.before)
        if record.checkout != checkout.root and Checkout.at(system.files, record.checkout or checkout.git_dir):
            # This checkout is a copy, so additions outside it still belong to the original.
            record.additions = [each for each in record.additions if not os.path.isabs(each.file)]
            record.folders = [each for each in record.folders if not os.path.isabs(each)]
        record.checkout = checkout.root
        others = (path for path in glob.glob(StateDir.of_checkout(glob.escape(checkout.git_dir)).additions("*")))
        texts = (survey.text_of(system, path) for path in others if path != self._edit.path)
        self._shared = {each for text in texts for each in _parse(text).additions}  # with the checkout's other projects
        self._is_tracked = survey.site_of(system, project, checkout, user=False).is_tracked
        self.earlier, self._emptied = list(self._record.additions), list[str]()

    def name_of(self, path: str) -> str:
        """A path as the record stores it: relative to the checkout's root if it is in the checkout."""
        return self._checkout.relative(path) or path

    def path_of(self, addition: Addition) -> str:
        return os.path.join(self._checkout.root, addition.file)

    def add(self, addition: Addition) -> bool:
        """Plan and record an addition. False if it is there already, as ours or as the user's own. Raises Unusable."""
        if not (self._change(addition, wanted=True) or (addition in self._shared and addition not in self.earlier)):
            return False
        self._record.additions = list(dict.fromkeys([*self._record.additions, addition]))
        missing = [self.name_of(each) for each in lineage(self.path_of(addition))[1:] if not os.path.lexists(each)]
        self._record.folders = sorted({*self._record.folders, *missing})
        return True

    def withdraw(self, is_chosen: Callable[[Addition], bool]) -> list[Addition]:
        """Plan to remove the chosen additions, and return those that were still there.

        A whole file that was edited or committed stays, as does an addition that another project shares. Raises
        Unusable.
        """
        chosen = list(filter(is_chosen, self._record.additions))
        self._record.additions = [each for each in self._record.additions if each not in chosen]
        going = [each for each in reversed(chosen) if each not in self._shared]
        going = [each for each in going if each.keys or not self._is_tracked(self.path_of(each))]
        return [each for each in going if self._change(each, wanted=False)]

    def _change(self, addition: Addition, *, wanted: bool) -> bool:
        """Plan to put an addition into its file or take it out, and return whether that changes the file."""
        edit = self._changes.edit(path := self.path_of(addition))
        before = edit.after
        if addition.keys:
            entry = Approval(path, addition.keys, wanted, addition.comments, addition.value, addition.is_member)
            try:
                edit.after = merge(before, entry, self._record.empties.setdefault(addition.file, {}))
            except ValueError as error:
                raise Unusable(path, str(error)) from None
            self._emptied += self._copies.merge(entry, self._changes)
            edit.mode = 0o600 if os.path.isabs(addition.file) else edit.mode  # as for the user's other settings
        elif before == (None if wanted else addition.value):
            edit.after = addition.value if wanted else None
            if os.path.isabs(addition.file):
                self._emptied.append(os.path.dirname(path))
        return edit.after != before

    def finish(self) -> None:
        """Plan the writing of the record, and of the exclude lines that hide the files from git."""
        record = self._record
        self._emptied += [os.path.join(self._checkout.root, each) for each in record.folders]
        self._emptied.append(os.path.dirname(self._edit.path))
        record.empties = {name: each for name, each in record.empties.items() if each}
        self._edit.after = codec.dumps(record) + "\n" if record.additions else None
        edit = self._changes.edit(self._checkout.exclude_file)
        hidden = self._patterns([each for each in record.additions if each.agent])
        if hidden or excludes.has_block(edit.after or "", self._label):
            edit.after = excludes.with_block(
                edit.after or "", self._label, hidden, hidden + self._patterns(self.earlier)
            )

    def _patterns(self, additions: Sequence[Addition]) -> list[str]:
        return excludes.patterns(self._checkout, [self.path_of(each) for each in additions])

    def tidy(self) -> None:
        """Remove the folders that were left empty. Call it once the changes are written."""
        remove_if_empty(self._emptied)
