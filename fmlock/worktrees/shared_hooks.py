"""Git's hooks are shared by all checkouts, so none may depend on a worktree, which will be removed."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import attrs

from fmlock.core.text import some
from fmlock.errors import StateError
from fmlock.git import worktrees
from fmlock.home.locate import is_within
from fmlock.system.files import FILE, LINK
from fmlock.worktrees.elsewhere import pattern_of
from fmlock.worktrees.tree import Tree

_HOOK_BYTES = 1 << 20
_SETTING = "core.hookspath"


@attrs.frozen
class _Hook:
    text: str  # of a link, where it leads
    mode: int


class SharedHooks:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._files, self._main = tree, tree.files, tree.main.root
        self._git = tree.git.at(worktrees.git_folder(tree.checkout))
        self._named = re.compile(pattern_of([tree.root]) + r"""([^\s"';]*)""")

    def _setting(self) -> str:
        return self._git.answer("config", "--local", _SETTING, may_say_no=True)

    def _read(self) -> dict[str, _Hook]:
        """Those in the repository's own folder, and in the one that the main checkout uses."""
        used = self._tree.main.git.answer("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        found = {}
        for folder in filter(os.path.isdir, {os.path.join(self._tree.checkout.common_dir, "hooks"), used}):
            for path in (os.path.join(folder, name) for name in self._files.names(folder)):
                with suppress(StateError, OSError):
                    if (info := self._files.info(path)) and info.kind == LINK:
                        found[path] = _Hook(os.path.normpath(os.path.join(folder, os.readlink(path))), stat.S_IFLNK)
                    elif info and info.kind == FILE and not is_within(path, self._tree.root):
                        text = os.fsdecode(self._files.read(path, _HOOK_BYTES) or b"")
                        found[path] = _Hook(text, stat.S_IMODE(os.stat(path).st_mode))
        return found

    def _write(self, path: str, hook: _Hook) -> None:
        self._files.remove(draft := f"{path}.fmlock.tmp")
        if hook.mode == stat.S_IFLNK:
            self._files.link(os.path.relpath(hook.text, os.path.dirname(path)), draft)
        else:
            self._files.draft(draft, os.fsencode(hook.text), sync=False, mode=hook.mode)
        self._files.rename(draft, path)

    @contextmanager
    def guarded(self, warn: Callable[[str], None]) -> Iterator[None]:
        """Around a set-up. If it has tied the hooks to the worktree, they are put back as they were."""
        hooks, setting = self._read(), self._setting()
        try:
            yield
        finally:
            new = self._setting()
            is_tied = is_within(new, self._tree.root) or not os.path.isdir(os.path.join(self._main, new))
            if new not in ("", setting) and is_tied:
                self._git.run("config", "--local", *([_SETTING, setting] if setting else ["--unset", _SETTING]))
                warn(f"The set-up pointed every checkout's hooks at {new}, which was undone. Run it in {self._main}.")
            now = self._read()
            if tied := [
                path for path, hook in now.items() if hook != hooks.get(path) and self._named.search(hook.text)
            ]:
                for path in (path for path in now if now[path] != hooks.get(path)):
                    self._write(path, hooks[path]) if path in hooks else self._files.remove(path)
                if added := [os.path.basename(path) for path in tied if path not in hooks]:
                    warn(
                        f"The set-up's {some(added)} hook would tie every checkout to this one, and was taken out. "
                        f"Install it in {self._main}."
                    )

    def depending(self) -> list[str]:
        """The hooks that name something in the worktree of which the main checkout has no counterpart."""
        texts = {os.path.basename(path): hook.text for path, hook in self._read().items()}
        texts["core.hooksPath"] = self._setting()
        return [
            name
            for name, text in texts.items()
            if not all(os.path.lexists(self._main + rest) for rest in self._named.findall(text))
        ]

    def hand_to_main(self) -> None:
        """Before the worktree goes: whatever names it names the main checkout instead."""

        def moved(text: str) -> str:
            return self._named.sub(lambda found: self._main + found[1], text)

        if (setting := self._setting()) != moved(setting):
            self._git.run("config", "--local", _SETTING, moved(setting))
        for path, hook in self._read().items():
            if hook.text != moved(hook.text):
                self._write(path, attrs.evolve(hook, text=moved(hook.text)))
