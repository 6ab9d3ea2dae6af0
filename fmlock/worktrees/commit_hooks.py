"""Making git's hooks run in a worktree as they do in the main checkout.

Git looks for a relative `core.hooksPath` from the top of each checkout, and says nothing if it is not there.
Ignored hooks are copied. Where that cannot be done, the worktree alone is pointed at the main checkout's folder.

That setting is in a file of the worktree's record, which the repository includes for that worktree only. With
`git config --worktree` the whole repository would need an extension, under which a shared `core.worktree`, as
git writes for a submodule, sends every worktree to the main checkout's files.
"""

import os
import re
from contextlib import suppress

from attrs import evolve, frozen

from fmlock.errors import FmlockError, GitRefused
from fmlock.git.checkout import as_pattern
from fmlock.recipes import ecosystems
from fmlock.worktrees import including, leftovers
from fmlock.worktrees.tree import ProjectCheckout

_SETTING = "core.hooksPath"
_OWN_FILE = "fmlock-hooks.config"
_HUSKY_FOLDER = "_"  # husky's folder of wrappers, which run the hooks of the folder above
_NEEDED = re.compile(r"(applypatch|commit|post|pre|prepare|push|reference|sendemail)-[a-z-]+|husky\.sh|h")
_TRIES = 5


@frozen(slots=False)
class _Setting:
    """`core.hooksPath` as a checkout sees it: the user's value, and the value that fmlock has put over it."""

    value: str = ""  # the user's
    scope: str = ""
    pointer: str = ""  # ours, if it is in force

    @property
    def is_own(self) -> bool:
        """Does the worktree run hooks that its own set-up installed, since the main checkout has none of the kind?"""
        return bool(self.pointer) and not os.path.isabs(self.pointer) and self.value in ("", self.pointer)


def _read(tree: ProjectCheckout) -> _Setting:
    options = "-z", "--show-scope", "--show-origin", "--type=path", "--get-all"
    words, found = tree.git.run("config", *options, _SETTING, may_say_no=True).split("\0")[:-1], _Setting()
    for scope, origin, value in zip(words[::3], words[1::3], words[2::3], strict=True):
        found = evolve(found, pointer=value) if origin.endswith(_OWN_FILE) else _Setting(value, scope)
    return found


class _Hooks:
    """The hooks folder that a relative `core.hooksPath` names in another checkout, `source`."""

    def __init__(self, tree: ProjectCheckout, source: ProjectCheckout, name: str) -> None:
        self._tree, self._source = tree, source
        self.folder = os.path.normpath(os.path.join(source.root, name))
        parts = os.path.normpath(name).split(os.sep)
        self._is_outside = parts[0] in (os.pardir, ".git")
        self._name = "/".join(parts[:-1] if len(parts) > 1 and parts[-1] == _HUSKY_FOLDER else parts)

    @classmethod
    def of(cls, tree: ProjectCheckout, name: str) -> "_Hooks | None":
        """The hooks to provide to this worktree, if any.

        In a bare repository any other worktree stands for the main checkout.
        """
        if not name or os.path.isabs(name) or not tree.checkout.is_linked:
            return None
        sources = [each for each in tree.every() if each.root != tree.root] if tree.main is tree else [tree.main]
        return next((cls(tree, each, name) for each in sources if os.path.isdir(os.path.join(each.root, name))), None)

    def copy(self) -> bool:
        """Copies the ignored hooks into the worktree, where possible.

        False if git would not ignore some of them there.
        """
        above = (os.path.join(self._source.root, each) for each in including.folders_of([f"{self._name}/"]))
        # A part of `node_modules` would pass for an installation.
        if self._is_outside or self._name == os.curdir or any(map(ecosystems.holds_dependencies, above)):
            return True
        untracked = self._source.git.rows("ls-files", "-z", "--others", "--", self._name)
        found = dict.fromkeys(including.ignored_in(self._source, untracked), self._source)
        copied, visible = including.copy(found, self._tree)
        leftovers.note_copies(self._tree, copied, are_hooks=True)
        return not visible

    def are_lacking(self) -> bool:
        """Does the worktree lack a hook that the source has?

        A tracked hook that the worktree's branch lacks does not count, since it would not run in the main checkout on
        that branch either.
        """
        if self._is_outside:
            return True
        lacking = {
            os.path.normpath(os.path.join(folder, name))
            for folder in (self._name, os.path.join(self._name, _HUSKY_FOLDER))
            if os.path.isdir(path := os.path.join(self._source.root, folder))
            for name in self._source.files.names(path)
            if _NEEDED.fullmatch(name)
            and os.path.exists(os.path.join(path, name))
            and not os.path.exists(os.path.join(self._tree.root, folder, name))
        }
        if not lacking:
            return False
        tracked = self._source.git.rows("ls-files", "-z", "--", *lacking)
        # A tracked hook that does exist in the worktree is a broken link, and counts as lacking.
        absent = {each for each in tracked if not os.path.lexists(os.path.join(self._tree.root, each))}
        return bool(lacking - set(map(os.path.normpath, absent)))


def are_missing(tree: ProjectCheckout) -> bool:
    """Would a commit in this worktree skip hooks that `provide` can give it?

    Usually runs git once. Raises FmlockError.
    """
    setting = _read(tree)
    if setting.is_own:
        return False
    hooks = _Hooks.of(tree, setting.value)
    if setting.pointer:
        return not hooks or setting.pointer != hooks.folder
    return bool(hooks and hooks.are_lacking())


def provide(tree: ProjectCheckout) -> list[str]:
    """Makes the main checkout's hooks run in this worktree, and returns warnings.

    It may be repeated, and has to be after the project has moved.
    """
    try:
        if (setting := _read(tree)).is_own:
            return []
        hooks = _Hooks.of(tree, setting.value)
        if not hooks or (hooks.copy() and not hooks.are_lacking()):
            tree.files.remove(os.path.join(tree.checkout.git_dir, _OWN_FILE))
        elif setting.pointer != hooks.folder:
            _set_hooks_path(tree, hooks.folder, setting.scope)
            if _read(tree).pointer != hooks.folder:
                return [f"Commit hooks do not run there, since {_SETTING} is {setting.value}. Make it {hooks.folder}."]
    except FmlockError as error:
        return [f"Commit hooks may not run there: {error}"]
    return []


def use_own(tree: ProjectCheckout, folder: str) -> None:
    """Has this worktree alone take its hooks from a folder of its own, named from its top."""
    _set_hooks_path(tree, folder, _read(tree).scope)


def _set_hooks_path(tree: ProjectCheckout, folder: str, scope: str) -> None:
    """Sets `core.hooksPath` for this worktree alone. `scope` is the git config scope of the user's own value."""
    tree.git.run("config", "--file", os.path.join(tree.checkout.git_dir, _OWN_FILE), _SETTING, folder)
    if scope == "worktree":  # which is read after the repository's settings
        tree.git.run("config", "--worktree", "--replace-all", "include.path", _OWN_FILE, re.escape(_OWN_FILE))
        return
    record = f"worktrees/{os.path.basename(tree.checkout.git_dir)}"
    # Both paths are relative to the repository's own file, and so outlast a move.
    words = "config", "--local", f"includeIf.gitdir:.{as_pattern(record)}.path", f"{record}/{_OWN_FILE}"
    for _ in range(_TRIES - 1):
        with suppress(GitRefused):  # git does not wait for another git that is writing the file
            tree.git.run(*words)
            return
    tree.git.run(*words)


def drop_unused_includes(tree: ProjectCheckout) -> None:
    """Removes from the repository's config the `includeIf` entries that fmlock made for worktrees that are gone."""
    for name, path in tree.git.settings(r"^includeif\.gitdir:\./worktrees/.*\.path$", "--local"):
        if path.endswith(_OWN_FILE) and not tree.files.kind(os.path.join(tree.checkout.common_dir, path)):
            with suppress(GitRefused):
                tree.git.run("config", "--local", "--unset-all", name)
