"""Which folders of the scratch checkout have changed since the last landing, so that only those are read again.

Making, removing or renaming a file changes the time of its folder, and git writes a file by making it anew.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from fmlock.system import folders

# A second change within a file system's tick leaves the time as it was, so a newer folder is read again anyway.
_TICK_NANOSECONDS = 2 * 10**9


class ChangedFolders:
    """Finds the changed folders of a checkout by their timestamps.

    `tracked` are the commit's folders, and `known` their stamps when they were last clean and had been examined.
    """

    def __init__(self, root: str, tracked: Iterable[str], known: Mapping[str, int]) -> None:
        self._root, self._known = os.path.join(root, ""), known
        self._tracked = {"", *tracked}
        settled = time.time_ns() - _TICK_NANOSECONDS
        self.stamps = {name: stamp for name in self._tracked if 0 < (stamp := self._stamp(name)) < settled}

    def _stamp(self, name: str) -> int:
        with suppress(OSError):
            found = os.lstat(self._root + name)
            return max(found.st_ctime_ns, found.st_mtime_ns)  # on Windows, ctime is the time of creation
        return 0

    def entries(self) -> Iterator[os.DirEntry[str]]:
        """The entries of the folders that have changed by now, except tracked folders. Raises StateError."""
        for name in self._tracked:
            if self._stamp(name) != self._known.get(name):
                for entry in folders.entries(self._root + name):
                    is_tracked = entry.is_dir(follow_symlinks=False) and self.name_of(entry) in self._tracked
                    if (name or entry.name != ".git") and not is_tracked:
                        yield entry

    def name_of(self, entry: os.DirEntry[str]) -> str:
        return entry.path.removeprefix(self._root).replace(os.sep, "/")

    def files(self, also: Iterable[str]) -> Iterator[os.DirEntry[str]]:
        """The files and links at and below `entries`, and below the folders in `also`."""
        below = {os.path.normpath(self._root + each) for each in also}
        for entry in self.entries():
            if entry.is_dir(follow_symlinks=False):
                below.add(entry.path)
            else:
                yield entry
        for folder in below:
            yield from folders.walk(folder, lambda each: each.name != ".git")
