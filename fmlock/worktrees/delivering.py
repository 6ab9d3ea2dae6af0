"""Putting copies of other checkouts' files into a checkout, so that a kill leaves no half of a file or of a folder.

Each file, or the topmost folder above it that the checkout lacks, is made in a private folder and renamed into place.
"""

import os
import stat
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from fmlock.errors import StateError
from fmlock.system import folders
from fmlock.system.copying import Copier, denied_permission_bits
from fmlock.system.files import DIRECTORY, failure
from fmlock.worktrees.isolation.other_checkouts import OtherCheckouts
from fmlock.worktrees.tree import ProjectCheckout

DRAFTS = ".fmlock-copy"


class Delivery:
    """Copies files into the checkout `into`.

    `sources` has the checkout that each path comes from. A path that ends in a slash is an empty folder.
    """

    def __init__(self, sources: Mapping[str, ProjectCheckout], into: ProjectCheckout) -> None:
        self._sources, self._into, self._files = sources, into, into.files
        self._drafts = os.path.join(into.root, DRAFTS)
        self._copier = Copier()
        self._gaps: dict[str, str | None] = {"": ""}
        self._exposed: dict[tuple[str, str], int] = {}

    def _first_missing_folder(self, folder: str) -> str | None:
        """The topmost missing folder on the way to `folder`.

        Empty if none is; None if a file or a link is in the way.
        """
        if folder not in self._gaps:
            if (gap := self._first_missing_folder(folder.rpartition("/")[0])) == "":
                if not (info := self._files.info(os.path.join(self._into.root, folder))):
                    gap = folder
                elif info.kind != DIRECTORY:
                    gap = None
            self._gaps[folder] = gap
        return self._gaps[folder]

    def is_vacant(self, path: str) -> bool:
        """Is nothing at this path or in the way to it?

        The branch may have a file or a link where the source has a folder.
        """
        if (gap := self._first_missing_folder(path.rpartition("/")[0])) == "":
            return not os.path.lexists(os.path.join(self._into.root, path))
        return gap is not None

    def deliver(self, paths: Sequence[str]) -> list[str]:
        """Copies these vacant paths, and returns the files and links among them that were still there to copy."""
        parcels = defaultdict(list)
        for path in paths:
            parcels[self._first_missing_folder(path.rpartition("/")[0]) or path].append(path)
        folders.remove(self._drafts)  # of a run that was killed
        if not parcels:
            return []
        try:
            os.mkdir(self._drafts, stat.S_IRWXU)
            self._files.draft(os.path.join(self._drafts, ".gitignore"), b"*\n", sync=False)
            return [path for top, inside in parcels.items() for path in self._deliver_parcel(top, inside)]
        except OSError as error:
            raise failure("write", self._drafts, error) from error
        finally:
            folders.remove(self._drafts)

    def _deliver_parcel(self, top: str, paths: Sequence[str]) -> list[str]:
        """Builds the file or folder `top` as a draft, renames it into place, and returns the paths that it copied."""
        draft, copied, path = os.path.join(self._drafts, "draft"), [], top
        made = {top.rpartition("/")[0]}

        def make_folder(folder: str, root: str) -> None:
            if folder not in made:
                make_folder(folder.rpartition("/")[0], root)
                self._copier.make_folder(f"{root}/{folder}", draft + folder[len(top) :])
                made.add(folder)

        try:
            for path in paths:
                root = self._sources[path].root
                folder, _, name = path.rpartition("/")
                make_folder(folder, root)
                if path == top and (original := self._left_behind(path)):
                    copied += [path] if self._copier.copy_file(original, draft) else []
                elif name and self._copy(root, path, draft + path[len(top) :]):
                    copied.append(path)
            if copied or top in made:
                self._keep_private(draft, root, os.path.dirname(top))
                os.rename(draft, os.path.join(self._into.root, top))
        except OSError as error:
            old = os.path.join(self._sources[path].root, path)
            hint = "Check its permissions and the free space, or take it out of .worktreeinclude."
            raise StateError("copy", old, error.strerror or str(error), hint) from error
        return copied

    def _left_behind(self, path: str) -> str:
        """The ignored file that a link such as `.env` leads to in its own checkout, if that is not copied too."""
        source = self._sources[path]
        if not (os.path.islink(link := os.path.join(source.root, path)) and os.path.isfile(link)):
            return ""
        name = source.checkout.relative(link)
        is_left = name and name not in self._sources and not os.path.lexists(os.path.join(self._into.root, name))
        return os.path.realpath(link) if name and is_left and source.git.ignored([name]) else ""

    def _keep_private(self, draft: str, root: str, folder: str) -> None:
        """Takes from the draft the permissions that the folders above the original deny.

        Such a folder may be all that hides a secret, and git has made this checkout's folders anew.
        """
        if (root, folder) not in self._exposed:
            there, here = (denied_permission_bits(os.path.join(each, folder)) for each in (root, self._into.root))
            self._exposed[root, folder] = there & ~here
        if (exposed := self._exposed[root, folder]) and not os.path.islink(draft):
            os.chmod(draft, stat.S_IMODE(os.stat(draft).st_mode) & ~exposed)

    def _copy(self, root: str, path: str, draft: str) -> bool:
        """Copies one file or link to `draft`.

        False if the original is gone. A link into another checkout is redirected into this one.
        """
        if self._copier.copy_file(old := f"{root}/{path}", draft):
            return True
        if not (link := self._files.link_target(old)):
            return False  # its owner has just removed it
        if os.path.isabs(link) or os.path.normpath(os.path.join(os.path.dirname(path), link)).startswith(".."):
            new = os.path.normpath(os.path.join(self._into.root, path))
            aim = os.path.normpath(os.path.join(os.path.dirname(old), link))
            if (moved := self._elsewhere.moved(aim)) == new:  # it would lead to itself
                return self._copier.copy_file(os.path.realpath(aim), draft)
            # A relative link survives a move of the checkout.
            link = aim if moved == aim else os.path.relpath(moved, os.path.dirname(new))
        # Windows has to be told, since the link leads nowhere until it is in its place.
        os.symlink(link, draft, target_is_directory=os.name == "nt" and os.path.isdir(old))
        return True

    @cached_property
    def _elsewhere(self) -> OtherCheckouts:
        return OtherCheckouts(next(iter(self._sources.values())), self._into.root)
