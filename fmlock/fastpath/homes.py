"""Finds the home that a path is in, in the simple cases. home/locate.py and home/index.py have the full rules."""

from fmlock.fastpath import constants
from fmlock.fastpath.machine import Machine, Unsure, decoded, join, need
from fmlock.fastpath.payload import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from fmlock.fastpath.payload import Json

_LINK_LIMIT = 40


def lineage(path: str) -> list[str]:
    """The resolved path and then each of its ancestors. The root folder is given as ""."""
    paths = [path.rstrip("/")]
    while paths[-1]:
        paths.append(paths[-1].rpartition("/")[0])
    return paths


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


class FastHomes:
    """Finds homes from paths and from the index, and caches what it reads. Raises `Unsure` at an unusual layout."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.named = ""  # the session's own home, if a variable names it; it then needs no `.fmlock/`
        self._clone = ""  # the top of the clone that the session is in, if that clone lies inside a home
        self._found: dict[str, str] = {}
        self._entries: dict[str, Json] = {}
        self._listings: dict[str, dict[str, bool]] = {}

    def real(self, path: str) -> str:
        """Resolves the links and `..` in an absolute path, which need not exist."""
        real, parts, links = "", path.split("/")[::-1], 0
        while parts:
            if (part := parts.pop()) == "..":
                real = real.rpartition("/")[0]
            elif part in ("", "."):
                continue
            elif target := self._machine.link(f"{real}/{part}"):
                need((links := links + 1) < _LINK_LIMIT)
                real = "" if target[0] == "/" else real
                parts += target.split("/")[::-1]
            else:
                real += "/" + part
        return real or "/"

    def own_home(self, start: str) -> str:
        """The home of a session that was started in the folder `start`, or "" if it has none."""
        home = self.around(start := self.real(start))
        between = [each for each in lineage(start) if home and len(each) > len(home)]
        for top, marker in ((each, self._machine.info(each + "/.git")) for each in between):
            if marker and marker.is_folder:
                # To a session inside it, a clone is not part of the outer home, unless it may be a submodule.
                need(not any(self._machine.info(each + "/.gitmodules") for each in lineage(top)[1:]))
                self._clone, self._found = top, {}
                return self.around(start)
            if marker:
                git_dir = self.real(join(top, self._read_line(top + "/.git").removeprefix("gitdir:").strip()))
                is_submodule = "/modules/" in git_dir and not self._machine.info(git_dir + "/commondir")
                need(is_submodule and self.top_of(top.rpartition("/")[0]))
        return home

    def around(self, real: str) -> str:
        """The home that holds the resolved path: the nearest folder at or above it with `.fmlock/`, or else "".

        Raises `Unsure` if the path could be in any other home.
        """
        if real not in self._found:
            self._found[real] = self._find_home(real)
        return self._found[real]

    def _find_home(self, real: str) -> str:
        """Does the search for `around`, without the cache."""
        info, passed, home, is_past_git = self._machine.info, [], "", False
        for folder in lineage(real):
            if (marker := info(f"{folder}/{constants.FOLDER}")) or folder == self.named != "":
                need(folder and (not marker or marker.is_folder))
                home = folder
                break
            passed.append(folder)
            if info(folder + "/.git"):
                is_past_git, below = True, [each.removeprefix(folder) for each in passed]
                need(
                    not any(info(f"{top}{each}/{constants.FOLDER}") for top in self.checkouts(folder) for each in below)
                )
                if folder == self._clone != "":
                    break
        if is_past_git or not home:
            # A held home is still a home after its `.fmlock/` was deleted.
            held = {entry["folder"] for entry in self.held(bool)}
            for folder in passed:
                if (found := info(folder or "/")) and found.is_folder:
                    need(found.identity not in held and not self.is_beside_firstmate(folder))
        return home

    def is_beside_firstmate(self, folder: str) -> bool:
        """Does the folder have one of the files that mark a home shared with firstmate?"""
        return any(self._machine.info(f"{folder}/{sign}") for sign in constants.FIRSTMATE_SIGNS)

    def checkouts(self, top: str) -> list[str]:
        """The top folders of all checkouts of the repository checked out at `top`, read from git's pointer files."""
        machine, git_dir = self._machine, top + "/.git"
        if not ((found := machine.info(git_dir)) and found.is_folder):
            label, _, target = self._read_line(git_dir).partition(":")
            if label != "gitdir":
                return []
            need(machine.info(git_dir := join(top, target.strip())))
        pointer = self._read_line(git_dir + "/commondir")
        common = self.real(join(git_dir, pointer))
        main, _, name = common.rpartition("/")
        if not pointer:
            tops = [top]
        elif name == ".git":
            tops = [main]
        elif machine.info(common + "/index"):
            raise Unsure  # only git knows where the main checkout is
        else:
            tops = []
        for record in (f"{common}/worktrees/{name}" for name in machine.names(common + "/worktrees")):
            tops.append(self.real(join(record, self._read_line(record + "/gitdir"))).rpartition("/")[0])
        return tops

    def _read_line(self, path: str) -> str:
        """The stripped text of a one-line file, or "" if the file is missing."""
        return decoded(self._machine.read(path) or b"").strip()

    def user_folder(self, name: str) -> str:
        """The path of the folder `name` in the user's state directory."""
        tops = ((self._machine.variable(variable), below) for variable, below in constants.STATE_FOLDERS.items())
        return next(f"{join(top, below)}/{name}" for top, below in tops if top[:1] == "/")

    def held(self, is_wanted: "Callable[[int], bool]") -> "list[Json]":
        """The index's entries for held homes whose holder's pid satisfies `is_wanted`. Pass `bool` for all.

        Raises `Unsure` if the index may have gaps.
        """
        folder = self.user_folder(constants.INDEX)
        names = self._machine.names(folder)
        need(constants.INDEX_COMPLETE in names and self._machine.is_writable(folder))
        holders = {name: name.partition(".")[2] for name in names if name != constants.INDEX_COMPLETE}
        names = [
            name for name, key in holders.items() if key != constants.INDEX_FREE and is_wanted(int(key.split("-")[0]))
        ]
        for name in names:
            if name not in self._entries:
                self._entries[name] = parse(self._machine.read(f"{folder}/{name}") or b"")
        return [self._entries[name] for name in names]

    def is_there(self, entry: "Json") -> bool:
        """Is the home of this index entry still at its listed path?"""
        return bool((found := self._machine.info(entry["path"])) and found.identity == entry["folder"])

    def has_other_below(self, folder: str, own: str) -> bool:
        """Is there a home other than `own` below the folder?

        Looks where home/nested.py does: in the index, among git's worktrees, and by a short search.
        """
        machine, held = self._machine, self.held(bool)
        # A home that has left its listed path but has a live keeper may have been renamed into this folder.
        need(all(self.is_there(each) or not machine.process(each["keeper"]["pid"]) for each in held))
        top = self.top_of(folder)
        paths = [*(each["path"] for each in held), *(self.checkouts(top) if top else ())]
        if any(is_within(path, folder) and self.around(path) not in ("", own) for path in paths):
            return True
        pending, left = [(folder, 0)], constants.SEARCHED_ENTRIES
        for path, level in pending:
            if path not in self._listings:
                self._listings[path] = machine.entries(path)
            entries = self._listings[path]
            if path != folder and constants.FOLDER in entries:
                if path != own:
                    return True
            elif level < constants.SEARCHED_LEVELS:
                names = [name for name in entries if name not in (".git", constants.FOLDER)][:left]
                pending += [(join(path, name), level + 1) for name in names if entries[name]]
                left -= len(names)
        return False

    def top_of(self, real: str) -> str:
        """The top folder of the checkout that holds the path, or "" if there is none."""
        return next((each or "/" for each in lineage(real) if self._machine.info(each + "/.git")), "")
