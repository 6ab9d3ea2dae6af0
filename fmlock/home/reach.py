"""Can a shell command reach a home other than the session's own? An owner's command is parsed only if it may.

This reads words and no syntax, and errs towards yes. Whatever it lets through, the gate would have too.
"""

import os
import sys

from fmlock.errors import StateError
from fmlock.home.locate import Homes, is_within
from fmlock.system.files import DIRECTORY, LINK, folded, lineage

_BREAKS = str.maketrans(dict.fromkeys("\0\1\2\3\t\r\n<>=,:;&|()`'\"\\{}", " "))
_ENDS = str.maketrans(dict.fromkeys("\n;&|)`}<>", " ; ") | {"(": " "})
_QUOTES = str.maketrans("", "", "'\"\\")
# Git's ways to touch what a repository's checkouts share.
SHARING = ("stash", "worktree", "update-ref", "symbolic-ref", "reflog", "branch", "checkout", "switch", "fetch")
_FORCING = ("-B", "-C", "-m", "-M", "-u", "--move", "--force-create", "--ignore-other-worktrees", "--update-head-ok")
_REMOVING = ("rm", "rmdir", "trash", "mv", "find", "clean", "rsync")
# These make a path that the text does not hold.
_COMPUTING = ("dirname", "--show-toplevel", "--git-common-dir", "mktemp")
_LOOKS = 300
# The folders in which package managers install. Their commands do not name them, and one may be a link.
NODE_MODULES, _VENVS = ("node_modules",), (".venv", "venv")
INSTALLED_IN: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), NODE_MODULES),
    **dict.fromkeys(("pip", "uv", "poetry", "pdm", "pipenv"), _VENVS),
    "bundle": ("vendor", "vendor/bundle", "vendor/cache"),
    **dict.fromkeys(("composer", "go"), ("vendor",)),
}
NODE_INSTALLS = (
    "install i in isntall ci ic clean-install install-clean install-test it install-ci-test cit add a remove rm r "
    "uninstall un update up upgrade upgrade-interactive dedupe ddp prune link ln unlink rebuild rb focus fix"
)


def words_in(text: str) -> list[str]:
    """Whatever may be a path, in any language. An option's first letter may have one attached."""
    words = dict.fromkeys(text.translate(_BREAKS).split())
    return [*words, *(word[2:] for word in words if word[:1] == "-" and word[2:] and word[1] != "-")]


def may_leave(homes: Homes, command: str, cwd: str) -> bool:
    if sys.platform == "win32" and any(sign in command for sign in "/\\:~$"):
        return True  # only the gate knows all the ways to spell a path there
    try:
        return _Reach(homes, cwd).may_leave(command)
    except (StateError, OSError, ValueError):
        return True


class _Reach:
    def __init__(self, homes: Homes, cwd: str) -> None:
        self._homes, self._files = homes, homes.system.files
        self._cwd = self._files.real_path(cwd)
        self._folders = [self._cwd]  # where the command may come to run
        self._named: list[str] = []
        self._listings: dict[str, dict[str, str]] = {}  # each name with its folded form
        self._looks = 0

    def may_leave(self, command: str) -> bool:
        homes, bare = self._homes, command.translate(_QUOTES)
        home = homes.around(self._cwd)
        if home is not homes.own and home:
            return True
        region = self._files.real_path(home.path) if home else self._cwd
        words = words_in(f"{self._expanded(bare)} {self._expanded(command) if bare != command else ''}")
        programs = {word.rpartition("/")[2] for word in words}
        if _hides_a_path(bare, programs) or (
            "git" in programs and self._is_shared(region if home else "", bare, programs)
        ):
            return True
        for folder in self._folders:  # which grows
            for path in (path for word in words for path in self._paths(folder, word)):
                real = self._files.real_path(path)
                if homes.is_other(real):
                    return True
                if self._files.kind(real) == DIRECTORY:
                    if not is_within(real, region):
                        return True
                    self._named.append(real)
                    self._folders += [real] if real not in self._folders else []
        if self._installs_elsewhere(region, programs):
            return True
        if home and programs.isdisjoint(_REMOVING):
            return False
        from fmlock.home.nested import homes_below

        whole = not home or "find" in programs or "clean" in programs
        return any(homes_below(homes, each) for each in ([region] if whole else dict.fromkeys(self._named)))

    def _installs_elsewhere(self, region: str, programs: set[str]) -> bool:
        """Any use of a package manager counts, since a script that it runs may install."""
        managers = INSTALLED_IN.keys() & {each.partition("@")[0].rstrip("0123456789.") for each in programs}
        if not managers:
            return False
        names = {name for each in managers for name in INSTALLED_IN[each]}
        folders = {each for folder in self._folders for each in lineage(folder) if is_within(each, region)}
        paths = [os.path.join(folder, name) for folder in folders for name in names]
        if names.issuperset(NODE_MODULES) and ("yarn" in managers or not programs.isdisjoint(NODE_INSTALLS.split())):
            paths += (os.path.join(each, *NODE_MODULES) for folder in folders for each in self._members(folder))
        links = (path for path in paths if (found := self._files.info(path)) and found.kind == LINK)
        return any(self._homes.is_other(self._files.real_path(each)) for each in links)

    def _members(self, folder: str) -> list[str]:
        """Where the packages of a workspace may be, if this folder is one."""
        files = self._files
        text = files.read_part(os.path.join(folder, "package.json"), 0, 1 << 18, follow=True) or b""
        if b'"workspaces"' not in text and not files.kind(os.path.join(folder, "pnpm-workspace.yaml")):
            return []

        def below(parent: str) -> list[str]:
            names = files.names(parent) if files.kind(parent) == DIRECTORY else []
            return [os.path.join(parent, name) for name in names if name[0] != "." and name not in NODE_MODULES]

        first = below(folder)
        return [*first, *(each for parent in first for each in below(parent))]

    def _expanded(self, text: str) -> str:
        """A variable stands for its value in the environment, for any text, and for a folder named elsewhere."""
        environ = {**self._homes.system.environ, "PWD": self._cwd} if "$" in text else {}
        first, *rest = text.replace("~", self._homes.system.environ.get("HOME", "/")).split("$")
        known, unknown = [first], [first]
        for part in rest:
            part = part[1:].replace("}", "", 1) if part[:1] == "{" else part
            size = next((at for at, letter in enumerate(part) if not (letter.isalnum() or letter == "_")), len(part))
            name, after = part[:size], part[size:]
            known.append(environ.get(name, " ./" * bool(name)) + after)
            unknown.append(("*" if name and unknown[-1][-1:].strip() else " ./") + after)
        return f"{''.join(known)} {''.join(unknown) if rest else ''}"

    def _is_shared(self, region: str, bare: str, programs: set[str]) -> bool:
        if not (region and self._files.kind(marker := os.path.join(region, ".git"))):
            return True  # the checkout is more than this home
        if self._files.kind(marker) == DIRECTORY and not self._files.kind(os.path.join(marker, "worktrees")):
            return False
        forces = any(word.startswith(_FORCING) or (word[:1] == "-" and word[-1] in "BCM") for word in bare.split())
        return not programs.isdisjoint(SHARING if forces else SHARING[:5])

    def _paths(self, folder: str, word: str) -> list[str]:
        """Where the word may lead from there. A relative one whose start does not exist leads nowhere new."""
        paths = [os.sep if word[0] == "/" else folder]
        parts = [part for part in word.split("/") if part]
        if parts and word[0] != "/" and ".." not in parts and not self._entries(folder, parts[0], "/" not in word):
            return []
        for number, part in enumerate(parts, 1):
            last = number == len(parts)
            paths = [os.path.join(path, name) for path in paths for name in self._entries(path, part, last) or [part]]
            self._looks += len(paths)
            if self._looks > _LOOKS:
                raise ValueError("too many paths to try")
        return paths

    def _entries(self, folder: str, part: str, last: bool) -> list[str]:
        """More than a glob matches. A word's end may also be where a quoted space, a comma or a brace cut it."""
        if part in (".", ".."):
            return [part]
        if folder not in self._listings:
            listed = self._files.names(folder) if self._files.kind(folder) == DIRECTORY else []
            self._listings[folder] = {name: folded(name) for name in listed}
        start, *rest = folded(part).replace("?", "*").replace("[", "*").replace("]", "*").split("*")
        names = {name: form for name, form in self._listings[folder].items() if form.startswith(start)}
        if rest:
            return [
                name
                for name, form in names.items()
                if form.endswith(rest[-1]) or (last and name != name.translate(_BREAKS).replace(" ", ""))
            ]
        cut = [name for name, form in names.items() if not form[len(start) :][:1].translate(_BREAKS).strip()]
        found = [name for name in cut if last or names[name] == start]
        # Whether another spelling is the same file depends on the file system, so both are tried.
        return [*found, part] if found and part not in found else found


def _hides_a_path(bare: str, programs: set[str]) -> bool:
    """Braces, an operation on a variable, and a `cd` to the user's folder or the last one."""
    if not programs.isdisjoint(_COMPUTING):
        return True
    for before, part in zip(bare.split("{"), bare.split("{")[1:], strict=False):
        inside = part.partition("}")[0]
        if (
            not inside.isidentifier()
            if before.endswith("$")
            else ("," in inside or ".." in inside) and " " not in inside
        ):
            return True
    words = [word for word in f"{bare.translate(_ENDS)} ;".split() if word[0] != "-" and not word.isdigit()]
    return " cd ; " in f" {' '.join(words)} "
