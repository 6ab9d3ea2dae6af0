"""Can a shell command reach a home other than the session's own? The gate's parser is loaded only if it may.

This looks at words, not syntax, and errs towards yes. The gate would also let through whatever this lets through.
"""

from fmlock.fastpath import constants
from fmlock.fastpath.homes import FastHomes, is_within, lineage
from fmlock.fastpath.machine import Machine, join, need

_WORD_BREAKS = str.maketrans(dict.fromkeys("\0\1\2\3\t\r\n<>=,:;&|()`'\"\\{}", " "))
_COMMAND_ENDS = str.maketrans(dict.fromkeys("\n;&|)`}<>", " ; ") | {"(": " "})
_QUOTES = str.maketrans("", "", "'\"\\")
_REMOVING = ("rm", "rmdir", "unlink", "trash", "mv", "find", "clean", "rsync")
# These words compute a path that does not appear in the command's text.
_COMPUTING = ("dirname", "--show-toplevel", "--git-common-dir", "mktemp")
_PATH_LIMIT = 300  # paths to try for one command before giving up


def words_in(text: str) -> list[str]:
    """Splits text in any language into the words that may be paths. For `-ofile`, it also gives `file`."""
    words = dict.fromkeys(text.translate(_WORD_BREAKS).split())
    return [*words, *(word[2:] for word in words if word[:1] == "-" and word[2:] and word[1] != "-")]


def may_reach_other_home(machine: Machine, homes: FastHomes, own: str, command: str, cwd: str) -> bool:
    """Could the command, run in `cwd`, reach a home other than `own`? Raises if it cannot tell.

    `own` is the session's home, or "" outside a project.
    """
    return _Reach(machine, homes, own, cwd).may_reach_other_home(command)


def _folded(name: str) -> str:
    """The name without differences of case or Unicode form. A copy of `folded` in system/files.py."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFD", normalize("NFD", name).casefold())


class _Reach:
    """Follows each word of one command, as a path, from every folder in which the command may run."""

    def __init__(self, machine: Machine, homes: FastHomes, own: str, cwd: str) -> None:
        self._machine, self._homes, self._own = machine, homes, own
        self._cwd = homes.real(cwd)
        self._folders = [self._cwd]  # where the command may come to run
        self._named: list[str] = []  # the folders that its words lead to
        self._listings: dict[str, dict[str, str]] = {}  # folder -> name -> folded name
        self._paths_tried = 0

    def _is_other(self, real: str) -> bool:
        """Is the resolved path in a home other than the session's own?"""
        return self._homes.around(real) not in ("", self._own)

    def _is_folder(self, path: str) -> bool:
        return bool((found := self._machine.info(path)) and found.is_folder)

    def _names(self, path: str) -> list[str]:
        return self._machine.names(path) if self._is_folder(path) else []

    def may_reach_other_home(self, command: str) -> bool:
        bare, home = command.translate(_QUOTES), self._homes.around(self._cwd)
        region = home or self._cwd
        words = words_in(f"{self._expanded(bare)} {self._expanded(command) if bare != command else ''}")
        programs = {word.rpartition("/")[2] for word in words}
        if self._is_other(self._cwd) or _hides_a_path(bare, programs):
            return True
        for folder in self._folders:  # the loop appends to this list
            for path in (path for word in words for path in self._paths(folder, word)):
                if self._is_other(real := self._homes.real(path)):
                    return True
                if self._is_folder(real):
                    if not is_within(real, region):
                        return True
                    self._named.append(real)
                    if real not in self._folders:
                        self._folders.append(real)
        if self._installs_elsewhere(region, programs) or (
            "git" in programs and self._git_reaches_other(home, bare, programs)
        ):
            return True
        if home and programs.isdisjoint(_REMOVING):
            return False
        is_whole = not home or "find" in programs or "clean" in programs
        swept = dict.fromkeys([region, *self._named] if is_whole else self._named)
        return any(self._homes.has_other_below(each, self._own) for each in swept)

    def _git_reaches_other(self, home: str, bare: str, programs: set[str]) -> bool:
        """Could a git command change another home, in the same checkout or through what all checkouts share?"""
        if any(map(self._machine.variable, constants.GIT_LOCATIONS)):
            return True
        forces = any(map(_may_force, bare.split()))
        is_sharing = not programs.isdisjoint(
            constants.SHARING + constants.SHARING_IF_FORCED if forces else constants.SHARING
        )
        tops = set(filter(None, map(self._homes.top_of, self._folders)))
        if is_sharing:
            tops |= {other for top in tops for other in self._homes.checkouts(top)}
        return any(self._is_other(top) or self._homes.has_other_below(top, self._own) for top in tops - {home})

    def _installs_elsewhere(self, region: str, programs: set[str]) -> bool:
        """Could a package manager install in another home, through a link or the active virtual environment?

        Any use of a package manager counts, since a script that it runs may install.
        """
        managers = constants.INSTALLED_IN.keys() & {each.partition("@")[0].rstrip("0123456789.") for each in programs}
        if not managers:
            return False
        names = {name for each in managers for name in constants.INSTALLED_IN[each]}
        folders = {each for folder in self._folders for each in lineage(folder) if is_within(each, region)}
        paths = [join(folder, name) for folder in folders for name in names]
        installs = "yarn" in managers or not programs.isdisjoint(constants.NODE_INSTALLS)
        if installs and names.issuperset(constants.NODE_MODULES):
            paths += (
                join(each, *constants.NODE_MODULES) for folder in folders for each in self._workspace_members(folder)
            )
        paths = list(filter(self._machine.link, paths))
        if not names.isdisjoint(constants.VENVS) and (active := self._machine.variable(constants.VENV_VARIABLE)):
            paths += (join(folder, active) for folder in self._folders)
        return any(self._is_other(self._homes.real(each)) for each in paths)

    def _workspace_members(self, folder: str) -> list[str]:
        """The paths where a JavaScript workspace's packages may be, or [] if the folder is no workspace."""
        text = self._machine.read(join(folder, "package.json")) or b""
        may_list_some = b'"workspaces"' in text or b"\0" in text  # UTF-16 hides the word
        if not may_list_some and not self._machine.info(join(folder, "pnpm-workspace.yaml")):
            return []

        def below(parent: str) -> list[str]:
            names = self._names(parent)
            return [join(parent, name) for name in names if name[0] != "." and name not in constants.NODE_MODULES]

        first = below(folder)
        return [*first, *(each for parent in first for each in below(parent))]

    def _expanded(self, text: str) -> str:
        """The text with `~` and variables replaced, in two versions joined by a space.

        In the first, a variable stands for its value in the environment. In the second, it stands for any text (`*`)
        or, at the start of a word, for a folder that the command names elsewhere (`./`).
        """
        first, *rest = text.replace("~", self._machine.variable("HOME", "/")).split("$")
        known, unknown = [first], [first]
        for part in rest:
            part = part[1:].replace("}", "", 1) if part[:1] == "{" else part
            size = next((at for at, letter in enumerate(part) if not (letter.isalnum() or letter == "_")), len(part))
            name, after = part[:size], part[size:]
            value = self._cwd if name == "PWD" else name and self._machine.variable(name, " ./")
            known.append(value + after)
            unknown.append(("*" if name and unknown[-1][-1:].strip() else " ./") + after)
        return f"{''.join(known)} {''.join(unknown) if rest else ''}"

    def _paths(self, folder: str, word: str) -> list[str]:
        """The paths that the word may mean in `folder`, with globs expanded.

        A relative word whose first part does not exist gives none, since it can lead nowhere new.
        """
        paths = ["/" if word[0] == "/" else folder]
        parts = [part for part in word.split("/") if part]
        if (
            parts
            and word[0] != "/"
            and ".." not in parts
            and not self._matching_names(folder, parts[0], "/" not in word)
        ):
            return []
        for number, part in enumerate(parts, 1):
            last = number == len(parts)
            paths = [join(path, name) for path in paths for name in self._matching_names(path, part, last) or [part]]
            self._paths_tried += len(paths)
            need(self._paths_tried <= _PATH_LIMIT)
        return paths

    def _matching_names(self, folder: str, part: str, last: bool) -> list[str]:
        """The names in `folder` that one part of a path may mean, which are more than a glob would match.

        The `last` part of a word also matches a longer name, since the word may have been cut at a quoted space, a
        comma or a brace.
        """
        if part in (".", ".."):
            return [part]
        if folder not in self._listings:
            self._listings[folder] = {name: _folded(name) for name in self._names(folder)}
        start, *rest = _folded(part).replace("?", "*").replace("[", "*").replace("]", "*").split("*")
        names = {name: form for name, form in self._listings[folder].items() if form.startswith(start)}
        if rest:
            return [
                name
                for name, form in names.items()
                if form.endswith(rest[-1]) or (last and name != name.translate(_WORD_BREAKS).replace(" ", ""))
            ]
        cut = [name for name, form in names.items() if not form[len(start) :][:1].translate(_WORD_BREAKS).strip()]
        found = [name for name in cut if last or names[name] == start]
        # Whether another spelling is the same file depends on the file system, so both are tried.
        return [*found, part] if found and part not in found else found


def _may_force(word: str) -> bool:
    """Could the word be a git option that overrides a safety check, also bundled (`-fq`) or abbreviated?"""
    if word[:2] == "--":
        return len(word) > 2 and any(option.startswith(word.partition("=")[0]) for option in constants.FORCING_OPTIONS)
    return word[:1] == "-" and any(f"-{letter}" in constants.FORCING_OPTIONS for letter in word[1:])


def _hides_a_path(bare: str, programs: set[str]) -> bool:
    """Could the command use a path that its words do not show?

    The signs are a word that computes a path, a brace expansion, an operation on a variable, and a `cd` to the user's
    folder or the previous one. `bare` is the command without quotes.
    """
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
    words = [word for word in f"{bare.translate(_COMMAND_ENDS)} ;".split() if word[0] != "-" and not word.isdigit()]
    return " cd ; " in f" {' '.join(words)} "
