"""Git. Where a checkout is, is read from its files, since the gate cannot afford to start a process."""

import os

from fmlock.core.value import Value
from fmlock.errors import FmlockError
from fmlock.system.files import DIRECTORY, Files, IfReachable, real_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

PATH_LIMIT = 4096
_SECONDS = 30
# For a command that writes a checkout's files, with the repository's filters and hooks.
CHECKOUT_SECONDS = 1800
_LOG_BYTES = 256 * 1024
# What git keeps in a checkout's own folder while an operation waits for its user.
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def lineage(path: str) -> list[str]:
    """The path and then each of its ancestors."""
    paths = [path]
    while (parent := os.path.dirname(paths[-1])) != paths[-1]:
        paths.append(parent)
    return paths


def top_of(files: Files, real: str) -> str | None:
    """The top of the working tree that holds this resolved path."""
    return next((each for each in lineage(real) if files.kind(os.path.join(each, ".git"))), None)


def _text(files: Files, *parts: str) -> str:
    return os.fsdecode(files.read(os.path.join(*parts), PATH_LIMIT, follow=True) or b"").strip()


def reflog(files: Files, path: str) -> list[tuple[int, str]]:
    """The time and message of each line, oldest first."""
    import re

    lines = re.findall(r"(?m)^.*?> (\d+) [+-]\d{4}\t?(.*)$", os.fsdecode(files.read_end(path, _LOG_BYTES)))
    return [(int(time), message) for time, message in lines]


def without_repository(environ: "Mapping[str, str]") -> dict[str, str]:
    """Inside a git hook, these variables would point at another repository."""
    return {k: v for k, v in environ.items() if not k.startswith(("GIT_DIR", "GIT_WORK", "GIT_INDEX", "GIT_COMMON"))}


def as_pattern(path: str) -> str:
    """The line of an ignore file that matches this path from the checkout's top, and no other."""
    return "/" + "".join("\\" * (letter in "\\*?[") + letter for letter in path)


def quoted_paths(paths: "Sequence[str]") -> str:
    """For `--stdin-paths`, which has no `-z`."""
    return "".join('"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"\n' for path in paths)


class GitRefused(FmlockError):
    """Git failed or is missing. `fact` is its own complaint, and `hint` any command that it suggests."""


class Checkout(Value):
    root: str
    git_dir: str
    common_dir: str  # shared by a repository's worktrees

    @classmethod
    def around(cls, files: Files, folder: str) -> "Checkout | None":
        """Raises StateError rather than take a linked worktree for a repository of its own."""
        if (root := top_of(files, files.real_path(folder))) is None:
            return None
        marker = os.path.join(root, ".git")
        label = own = ""
        with IfReachable():
            pointer = "gitdir:.git" if files.kind(marker) == DIRECTORY else _text(files, marker)
            label, _, target = pointer.partition(":")
            own = files.real_path(os.path.join(root, target.strip()))
        if label != "gitdir" or not (own and files.kind(own)):
            return None
        return cls(root, own, files.real_path(os.path.join(own, _text(files, own, "commondir"))))

    @property
    def is_linked(self) -> bool:
        """A submodule has a `.git` file too, but is a repository of its own."""
        return self.git_dir != self.common_dir

    @property
    def repository(self) -> str:
        """The root of the main worktree."""
        folder, name = os.path.split(self.common_dir)
        return folder if name == ".git" else self.root

    @property
    def exclude_file(self) -> str:
        return os.path.join(self.common_dir, "info", "exclude")

    def is_submodule(self, files: Files) -> bool:
        if self.is_linked:
            return False
        outer = top_of(files, os.path.dirname(self.root))
        if outer is None or outer == self.root:
            return False
        # One that was cloned first and added later keeps its own `.git` folder.
        listed = os.fsdecode(files.read_part(os.path.join(outer, ".gitmodules"), 0, 1 << 20) or b"")
        paths = (line.partition("=")[2].strip(' "') for line in listed.splitlines() if line.strip().startswith("path"))
        return f"{os.sep}modules{os.sep}" in self.git_dir or os.path.relpath(self.root, outer) in paths

    def linked(self, files: Files, name: str) -> "Checkout | None":
        """The worktree that the repository has on record under this name, unless its folder is gone."""
        git_dir = os.path.join(self.common_dir, "worktrees", name)
        marker = os.path.normpath(os.path.join(git_dir, _text(files, git_dir, "gitdir") or "none"))
        return (
            Checkout(files.real_path(os.path.dirname(marker)), git_dir, self.common_dir) if files.kind(marker) else None
        )

    def others(self, files: Files) -> "list[Checkout]":
        """The repository's other checkouts, the main one first. A bare repository has no main one."""
        found = [Checkout(self.repository, self.common_dir, self.common_dir)]
        found += filter(
            None, (self.linked(files, name) for name in files.names(os.path.join(self.common_dir, "worktrees")))
        )
        return [each for each in found if each.root != self.root]

    def branch(self, files: Files) -> str:
        """Empty for a detached head."""
        return _text(files, self.git_dir, "HEAD").partition("ref: refs/heads/")[2]

    def branches_at(self, files: Files, time: int) -> set[str]:
        """What it was on in that second."""
        import re

        log, found = reflog(files, os.path.join(self.git_dir, "logs", "HEAD")), set()
        if self.is_linked and log and log[0][0] > time:
            return set()  # it was made later
        for at, message in log:
            if at >= time and (moved := re.match(r"checkout: moving from (\S+) to ", message)):
                found.add("(no branch)" if re.fullmatch(r"[0-9a-f]{40,}", moved[1]) else moved[1])
                if at > time:
                    return found
        return found | {self.branch(files) or "(no branch)"}

    def operation(self, files: Files) -> str:
        """The name of a git command that was left unfinished here, if any."""
        return next((verb for name, verb in _OPERATIONS.items() if files.kind(os.path.join(self.git_dir, name))), "")

    def uses(self, files: Files, branch: str) -> bool:
        """It is on that branch, or will be again after a rebase or a bisection."""
        names = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
        found = (_text(files, self.git_dir, name).removeprefix("ref: ").removeprefix("refs/heads/") for name in names)
        return branch in found

    def relative(self, path: str) -> str | None:
        """Of the file that a write to `path` would change. None if that is outside."""
        real, prefix = real_path(path), os.path.join(self.root, "")
        return real.removeprefix(prefix).replace(os.sep, "/") if real.startswith(prefix) else None

    def git(
        self,
        environ: "Mapping[str, str]",
        *arguments: str,
        text: str = "",
        variables: "Mapping[str, str] | None" = None,
        seconds: float = _SECONDS,
        may_say_no: bool = False,
    ) -> str:
        """What git prints, given `text` as its input. Raises GitRefused, but with `may_say_no` not for status 1."""
        import subprocess

        env = without_repository(environ) | dict(variables or {})
        options = ["--literal-pathspecs", "--no-optional-locks", "-c", "core.fsmonitor=false"]
        argv = ["git", "-C", self.root, *options, *arguments]
        try:
            done = subprocess.run(argv, env=env, input=os.fsencode(text), capture_output=True, timeout=seconds)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitRefused(f"git could not be run: {error}") from error
        if done.returncode not in (0, may_say_no):
            first, *rest = os.fsdecode(done.stderr).splitlines() or [f"exit {done.returncode}"]
            raise GitRefused(first, next((line.strip() for line in rest if line.strip().startswith("git ")), ""))
        return os.fsdecode(done.stdout)

    def titles(self, environ: "Mapping[str, str]", old: str, new: str) -> list[str]:
        """A line for each commit that `new` has and `old` lacks."""
        return self.git(environ, "log", "--no-show-signature", "--format=%h %s", f"{old}..{new}", "--").splitlines()

    def git_to_its_end(
        self, environ: "Mapping[str, str]", *arguments: str, text: str = "", keep: "Sequence[int]" = ()
    ) -> None:
        """Git as the user would run it, hooks included, out of reach of a signal to this process or its group.

        It inherits the descriptors in `keep`. Raises GitRefused.
        """
        import subprocess
        import tempfile

        # A daemon of git's would inherit `keep` too.
        argv = ["git", "-C", self.root, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsmonitor=false"]
        try:
            # Files, since a pipe would cut its input short or kill it once we are gone.
            with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
                given.write(os.fsencode(text))
                given.seek(0)
                git = subprocess.Popen(
                    [*argv, *arguments],
                    env=without_repository(environ),
                    stdin=given,
                    stdout=output,
                    stderr=output,
                    pass_fds=keep,
                    start_new_session=True,
                )
                try:
                    git.wait()
                finally:
                    git.wait()  # after Ctrl-C too; a second one leaves it running
                output.seek(0)
                said = " ".join(os.fsdecode(output.read(600)).split())
        except OSError as error:
            raise GitRefused(f"git could not be run: {error}") from error
        if git.returncode:
            raise GitRefused(said.removesuffix(".") or f"exit {git.returncode}")

    def differences(self, environ: "Mapping[str, str]", old: str, new: str) -> dict[str, str]:
        """Each path that differs between two trees, with git's letter for how."""
        words = self.git(environ, "diff-tree", "-r", "-z", "--no-renames", "--name-status", old, new, "--").split("\0")
        return dict(zip(words[1::2], words[::2], strict=False))

    def entries(self, environ: "Mapping[str, str]", tree: str) -> dict[str, tuple[str, str]]:
        """Each path's mode and object."""
        rows = (row.partition("\t") for row in self.git(environ, "ls-tree", "-r", "-z", tree).split("\0"))
        return {path: (facts.split()[0], facts.split()[2]) for facts, _, path in rows if path}

    def contains(self, environ: "Mapping[str, str]", tip: str, commit: str) -> bool:
        return not self.git(environ, "rev-list", "-1", commit, f"^{tip}", "--")

    def status(self, environ: "Mapping[str, str]", *, untracked: bool, within: str = ".") -> list[str]:
        """Git's two letters, a space and the path, for each uncommitted change. Raises GitRefused."""
        options = "--porcelain", "-z", "--no-renames", "-uall" if untracked else "-uno"
        return list(filter(None, self.git(environ, "status", *options, "--", within).split("\0")))

    def changes(self, environ: "Mapping[str, str]", *, untracked: bool) -> list[str]:
        """Those of files: a folder is another checkout."""
        return [line for line in self.status(environ, untracked=untracked) if not line.endswith("/")]
