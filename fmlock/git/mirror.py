"""A repository of our own that shows another's commits as a fresh clone would, and is cheap to use again.

It borrows the source's objects and copies its refs and some settings. Whatever a program does in it, such as installing
hooks, stays there and is gone at the next use. Our git has an index to itself, so no program can hide a change from it.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from fmlock.git.checkout import Checkout, as_pattern, line_in
from fmlock.git.repository import Git, pathspecs
from fmlock.git.runner import NO_HOOKS
from fmlock.system import folders
from fmlock.system.files import Files, failure

# Our git runs no hook, trusts no cache and draws on no earlier resolution.
_PLAIN = NO_HOOKS | {
    "core.checkStat": "default",
    "core.ignoreStat": "false",
    "core.splitIndex": "false",
    "core.trustCtime": "true",
    "core.untrackedCache": "false",
    "core.logAllRefUpdates": "false",
    "index.skipHash": "true",
    "rebase.autoSquash": "false",
    "rebase.updateRefs": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
}
# The source's own settings that are copied. The user's apply here anyway, but for those of an `includeIf`.
_FOR_FILES = r"filter\.|core\.(autocrlf|eol|attributesfile|symlinks)$"
_FOR_COMMITS = r"(user|author|committer|commit|gpg)\.|core\.sshcommand$"
_COPIED = (
    rf"{_FOR_FILES}|{_FOR_COMMITS}|(merge|diff|i18n|lfs|remote|url|credential|http|protocol|transcrypt)\."
    r"|submodule\..*\.|core\.(excludesfile|sharedrepository|longpaths)$"
)
_COPIED_FILES = ("shallow", "info/attributes", "info/exclude")
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace")
# Where git-crypt and transcrypt keep their keys, in a git folder.
KEY_FOLDERS = ("git-crypt", "crypt")
_INDEX, _FIRST_CONFIG, _SHOWN, _RULES = "mirror-index", "mirror-config", "mirror-shown", "mirror-rules"
_LASTING = {"HEAD", "objects", "refs", "packed-refs", "reftable", "modules", _INDEX, _FIRST_CONFIG, _SHOWN, _RULES}
_DIFF_INDEX = "mirror-watched"
_FILE_BYTES = 1 << 26


class Mirror:
    """A private checkout at `root` of the commits of `source`. Every method raises GitRefused or StateError."""

    def __init__(
        self, source: Git, files: Files, root: str, *, variables: Mapping[str, str], sparse: Sequence[str] = ()
    ) -> None:
        """`sparse` are the patterns of the only files to show, if not all."""
        self._source, self._files, self._sparse = source, files, list(sparse)
        self.root, self._git_dir = root, os.path.join(root, ".git")
        self.checkout = Checkout(root, self._git_dir, self._git_dir)
        self._untouched = ""  # a commit that our git has just checked out
        self._objects = os.path.join(source.checkout.common_dir, "objects")
        self._outer = source.at(self.checkout).using(_PLAIN, GIT_DIR=self._git_dir, GIT_WORK_TREE=root, **variables)
        # What this git commits is written straight into the source.
        self.git = self._outer.using(GIT_INDEX_FILE=self._path(_INDEX), GIT_OBJECT_DIRECTORY=self._objects)
        # This git has a copy of the index, so the next `show` still finds each touched file and writes it anew.
        self._diff_git = self.git.using({"diff.autoRefreshIndex": "true"}, GIT_INDEX_FILE=self._path(_DIFF_INDEX))

    def _path(self, name: str) -> str:
        return os.path.join(self._git_dir, name)

    def _read(self, path: str) -> str:
        return os.fsdecode(self._files.read(path, _FILE_BYTES, follow=True) or b"")

    def _write(self, name: str, text: str) -> None:
        self._files.make_directory(os.path.dirname(self._path(name)))
        self._files.draft(self._path(name), os.fsencode(text), sync=False)

    def show(self, commit: str, *, also: Sequence[str] = ()) -> None:
        """Gives each tracked file this commit's content. `also` are paths to show though they are not in `sparse`."""
        untouched, self._untouched = self._untouched, ""
        if commit == untouched and not self._sparse:
            return
        settings = self._settings()
        attributes = self._read(os.path.join(self._source.checkout.common_dir, "info", "attributes"))
        rules = repr([[each for each in settings if re.match(_FOR_FILES, each[0])], attributes, self._sparse])
        shown = line_in(self._files, self._path(_SHOWN))
        if not shown or self._read(self._path(_RULES)) != rules or self._has_other_attributes(shown, commit):
            self._create()
            self._write(_RULES, rules)
        self._reset(settings, also)
        self.git.run("checkout", "-q", "--force", "--detach", commit)
        self._write(_SHOWN, commit)

    def accept_changes(self) -> None:
        """Takes the tracked files as they are for the state with which `changed` compares."""
        if self.changed():
            self._diff_git.run("add", "--update")

    def note_checkouts(self, *commits: str, is_done: bool) -> None:
        """Records that the caller's own git command has taken the files through these commits.

        `is_done` says that it reached the last. If attributes changed on the way, the next `show` starts afresh.
        """
        if any(self._has_other_attributes(each, commits[-1]) for each in commits[:-1]):
            self._files.remove(self._path(_SHOWN))
        else:
            self._write(_SHOWN, commits[-1])
            self._untouched = commits[-1] if is_done else ""

    def _has_other_attributes(self, old: str, new: str) -> bool:
        """Does a `.gitattributes` differ between the commits?

        Git rewrites no file for a change to its line ends or its filter alone.
        """
        return any(os.path.basename(path) == ".gitattributes" for path in self.git.differences(old, new))

    def _create(self) -> None:
        """Replaces the whole mirror with an empty repository."""
        folders.remove(self.root)
        self._files.make_directory(self.root)
        kind = self._source.answer("rev-parse", "--show-object-format")
        plain = self._source.at(self.checkout).using(NO_HOOKS, GIT_DEFAULT_REF_FORMAT="files")
        plain.run("init", "-q", "--template=", f"--object-format={kind}")
        self._write(_FIRST_CONFIG, self._read(self._path("config")))

    def _settings(self) -> list[tuple[str, str]]:
        """The git settings to give the mirror, mostly copied from the source."""
        source, found = self._source, []
        rows = source.rows("config", "-z", "--list", "--show-scope")
        for scope, row in zip(rows[::2], rows[1::2], strict=True):
            name, has_value, value = row.partition("\n")
            if scope != "command" and re.match(_COPIED if scope in ("local", "worktree") else _FOR_COMMITS, name):
                is_relative = re.fullmatch(r"remote\..*url", name) and value.startswith(("./", "../"))
                found.append((name, self._beside_source(value) if is_relative else value if has_value else "true"))
            elif name == "core.hookspath" and scope in ("system", "global"):
                found.append((name, self._path("hooks")))
        storage = os.path.join(source.checkout.common_dir, dict(found).get("lfs.storage", "lfs"))
        return [*found, ("lfs.storage", storage), ("core.sparseCheckout", str(bool(self._sparse)).lower())]

    def _beside_source(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._source.checkout.root, path))

    def _reset(self, settings: list[tuple[str, str]], also: Sequence[str]) -> None:
        """Resets the git folder to that of a new mirror, keeping the objects and refs."""
        files, source = self._files, self._source.checkout
        folders.remove(*(self._path(name) for name in files.names(self._git_dir) if name not in _LASTING))
        files.make_directory(self._path("hooks"))
        fixed = [("core.sparseCheckoutCone", "false"), ("index.sparse", "false"), ("gc.auto", "0")]
        self._write("config", self._read(self._path(_FIRST_CONFIG)) + "".join(map(_as_text, settings + fixed)))
        self._write("objects/info/alternates", self._objects + "\n")
        for name in _COPIED_FILES:
            if text := self._read(os.path.join(source.common_dir, name)):
                self._write(name, text)
        if self._sparse:
            self._write("info/sparse-checkout", "\n".join([*self._sparse, *map(as_pattern, also), ""]))
        share_keys(files, source, self._git_dir)

    def clean(self, spared: Sequence[str] = (), among: Sequence[str] = ()) -> None:
        """Removes the untracked files that match none of these ignore patterns: all, or at least those `among`."""
        self.git.run("clean", "-qffdx", *(f"--exclude={each}" for each in spared), "--", *pathspecs(among))

    def reset_modes(self, files: Iterable[os.DirEntry[str]]) -> None:
        """Gives these files the permissions of a newly checked out file.

        Git misses a `chmod` in the second in which it wrote a file.
        """
        plain = stat.S_IMODE(os.stat(self._path(_SHOWN)).st_mode)
        for entry in (each for each in files if each.is_file(follow_symlinks=False)):
            with suppress(OSError):  # it was untracked, and is gone
                mode = stat.S_IMODE(os.lstat(entry.path).st_mode)
                if mode != (usual := plain | (plain & 0o444) >> 2 if mode & stat.S_IXUSR else plain):
                    os.chmod(entry.path, usual)

    def prepare_for_other_programs(self) -> None:
        """Gives other programs' git an index, and the source's branches and tags."""
        try:
            for name in ("index", _DIFF_INDEX):
                shutil.copy2(self._path(_INDEX), self._path(name))
        except OSError as error:
            raise failure("write", self._path("index"), error) from error
        listing = ("for-each-ref", "--format=%(refname) %(objectname)")
        wanted, present = (
            dict(row.rpartition(" ")[::2] for row in text.split("\n") if row)
            for text in (self._source.run(*listing, *_REFS), self._outer.run(*listing))
        )
        gone = "".join(f"delete {name}\n" for name in present if name not in wanted)
        moved = [f"update {name} {commit}\n" for name, commit in wanted.items() if present.get(name) != commit]
        # In two steps, since `fix/login` may take the place of `fix`.
        for text in filter(None, (gone, "".join(moved))):
            self._outer.run("update-ref", "--no-deref", "--stdin", text=text)
        if len(moved) > 100:
            self._outer.run("pack-refs", "--all")

    def changed(self) -> list[str]:
        """The tracked files that differ from what was shown."""
        options = ("-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=all")
        return self._diff_git.rows("diff", *options, "--")


def share_keys(files: Files, source: Checkout, git_dir: str) -> None:
    """Lets the filters that decrypt the source's files work in another checkout."""
    for name in KEY_FOLDERS:
        for folder in filter(files.kind, (os.path.join(each, name) for each in (source.common_dir, source.git_dir))):
            # A link, so that locking the repository leaves no key behind. A relative link survives a rename.
            is_inside = os.path.dirname(os.path.dirname(git_dir)) == source.common_dir
            files.link(os.path.relpath(folder, git_dir) if is_inside else folder, os.path.join(git_dir, name))


def _as_text(setting: tuple[str, str]) -> str:
    """One setting in the syntax of git's config file."""

    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, _, rest = setting[0].partition(".")
    subsection, has_subsection, key = rest.rpartition(".")
    heading = f"{section} {quoted(subsection)}" if has_subsection else section
    return f"[{heading}]\n\t{key} = {quoted(setting[1])}\n"
