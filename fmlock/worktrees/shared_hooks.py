"""Git's hooks, filters and drivers are shared by all checkouts, so none may depend on a worktree, which will go."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from attrs import evolve, frozen

from fmlock.core.text import comma_list
from fmlock.errors import StateError
from fmlock.git import worktrees
from fmlock.home.locate import is_within
from fmlock.system.files import FILE, LINK
from fmlock.worktrees import commit_hooks
from fmlock.worktrees.isolation.other_checkouts import pattern_of
from fmlock.worktrees.tree import ProjectCheckout

_HOOK_BYTES = 1 << 20
_HOOKS_PATH = "core.hookspath"
_SETTINGS = r"^(core|filter|merge|diff|hook|credential|gpg)\."  # those that may name a program


@frozen(slots=False)
class _Hook:
    """The content and mode of a hook file."""

    text: str  # for a link, where it leads
    mode: int


class SharedHooks:
    """Finds, undoes and redirects the repository's hooks and git settings that name one worktree."""

    def __init__(self, tree: ProjectCheckout, *, named: str = "") -> None:
        """`named` is the worktree's former path, if it has moved."""
        self._tree, self._files, self._main = tree, tree.files, tree.main.root
        self._git = tree.git.at(worktrees.git_folder(tree.checkout))
        self._worktree_path = re.compile(pattern_of([named or tree.root]) + r"""([^\s\0"';]*)""")

    def _settings(self) -> dict[str, list[str]]:
        """The values of the repository's own git settings that may name a program. `credential.helper` has several."""
        found: dict[str, list[str]] = {}
        for name, value in self._git.settings(_SETTINGS, "--local"):
            found.setdefault(name, []).append(value)
        return found

    def _set(self, name: str, values: list[str]) -> None:
        """Gives one of the repository's git settings these values, or unsets it if there are none."""
        self._git.run("config", "--local", "--replace-all" if values else "--unset-all", name, *values[:1])
        for value in values[1:]:
            self._git.run("config", "--local", "--add", name, value)

    def _hooks(self) -> dict[str, _Hook]:
        """The hooks, by path, in the repository's own folder and in the folder that the main checkout uses."""
        used = self._tree.main.git.answer("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        found = {}
        for folder in filter(os.path.isdir, {os.path.join(self._tree.checkout.common_dir, "hooks"), used}):
            for path in (os.path.join(folder, name) for name in self._files.names(folder)):
                with suppress(StateError, OSError):
                    if is_within(path, self._tree.root) or not (info := self._files.info(path)):
                        continue
                    if info.kind == LINK:
                        found[path] = _Hook(os.path.normpath(os.path.join(folder, os.readlink(path))), stat.S_IFLNK)
                    elif info.kind == FILE:
                        text = os.fsdecode(self._files.read(path, _HOOK_BYTES) or b"")
                        found[path] = _Hook(text, stat.S_IMODE(os.stat(path).st_mode))
        return found

    def _write(self, path: str, hook: _Hook | None) -> None:
        """Replaces a hook by a rename, or deletes it for None."""
        self._files.remove(draft := f"{path}.fmlock.tmp")
        if hook is None:
            self._files.remove(path)
            return
        if hook.mode == stat.S_IFLNK:
            self._files.link(os.path.relpath(hook.text, os.path.dirname(path)), draft)
        else:
            self._files.draft(draft, os.fsencode(hook.text), sync=False, mode=hook.mode)
        self._files.rename(draft, path)

    @contextmanager
    def guarded(self, warn: Callable[[str], None]) -> Iterator[None]:
        """Undoes the hooks and settings that a set-up ties to the worktree during the block, and warns of new ones."""
        hooks, settings = self._hooks(), self._settings()
        try:
            yield
        finally:
            if added := self._put_settings_back(settings) + self._put_hooks_back(hooks):
                warn(
                    f"The set-up's {comma_list(added)} would tie every checkout to this one, and was undone. "
                    f"Install it in {self._main}."
                )

    def _put_settings_back(self, before: dict[str, list[str]]) -> list[str]:
        """Restores the changed settings that depend on the worktree. Returns the names of those that were new."""
        now = self._settings()
        changed = {name: values for name, values in now.items() if values != before.get(name)}
        tied = [name for name, values in changed.items() if any(map(self._worktree_path.search, values))]
        folder = changed.get(_HOOKS_PATH, [""])[-1]
        if _HOOKS_PATH in changed and not os.path.isdir(os.path.join(self._main, folder)):
            tied.append(_HOOKS_PATH)
        # Restore the whole section, since a filter that is `required` and has no command stops every `git add`.
        sections = {name.rpartition(".")[0] for name in tied}
        for name in (name for name in changed if name.rpartition(".")[0] in sections):
            self._set(name, before.get(name, []))
        # Keep a new relative hooks path for this worktree alone. Husky sets one if the main checkout has no husky yet.
        if _HOOKS_PATH in tied and _HOOKS_PATH not in before and not os.path.isabs(folder):
            commit_hooks.use_own(self._tree, folder)
            tied.remove(_HOOKS_PATH)
        return [name for name in dict.fromkeys(tied) if name not in before]

    def _put_hooks_back(self, before: dict[str, _Hook]) -> list[str]:
        """Restores the changed hooks if any names the worktree, and returns those that name it and were new.

        An installer may have renamed an earlier hook, so all go back together.
        """
        changed = {path: hook for path, hook in self._hooks().items() if hook != before.get(path)}
        tied = [path for path, hook in changed.items() if self._worktree_path.search(hook.text)]
        for path in changed if tied else ():
            self._write(path, before.get(path))
        return [f"{os.path.basename(path)} hook" for path in tied if path not in before]

    def depending(self) -> list[str]:
        """The hooks and settings that name something in the worktree which the main checkout lacks."""
        texts = {f"{os.path.basename(path)} hook": hook.text for path, hook in self._hooks().items()}
        texts |= {name: "\n".join(values) for name, values in self._settings().items()}
        return [
            name
            for name, text in texts.items()
            if not all(os.path.lexists(self._main + rest) for rest in self._worktree_path.findall(text))
        ]

    def hand_to(self, root: str) -> None:
        """Rewrites the hooks and settings that name the worktree to name the checkout at `root`."""

        def moved(text: str) -> str:
            return self._worktree_path.sub(lambda found: root + found[1], text)

        for name, values in self._settings().items():
            if values != (rewritten := [moved(value) for value in values]):
                self._set(name, rewritten)
        for path, hook in self._hooks().items():
            if hook.text != moved(hook.text):
                self._write(path, evolve(hook, text=moved(hook.text)))
