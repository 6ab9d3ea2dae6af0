"""The one place that starts git."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Self

from fmlock.errors import GitRefused
from fmlock.git.checkout import Checkout

QUICK_SECONDS = 30.0
# For a command that writes a checkout's files, with the repository's filters and hooks.
CHECKOUT_SECONDS = 1800.0
# Inside a git hook or alias, these point at the repository that it runs for.
_REPOSITORY_VARS = ("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "PREFIX", "IMPLICIT_WORK_TREE")
# These change what our arguments mean, or what git prints for them.
_BEHAVIOUR_VARS = ("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS", "DIFF_OPTS", "CONFIG")
_HOOKS = (
    "pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge "
    "post-rewrite reference-transaction post-index-change pre-auto-gc"
)
# `core.hooksPath` turns off only hook files. Since git 2.54 the configuration can hold hooks too.
NO_HOOKS = {"core.hooksPath": os.devnull} | {f"hook.{event}.enabled": "false" for event in _HOOKS.split()}
# A daemon or a background job of git's would outlive us, and inherit our locks.
_NO_DAEMONS = {"core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false"}
# For commits that only carry a tree, and are made even where git knows no user.
OWN_NAME = {f"GIT_{role}_{part}": "fmlock" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables, less those that would point git at another repository than the one it runs in."""
    return {name: value for name, value in environ.items() if not (name[:4] == "GIT_" and name[4:] in _REPOSITORY_VARS)}


def quoted_paths(paths: Sequence[str]) -> str:
    """These paths as quoted lines for `--stdin-paths`, which has no `-z`."""
    return "".join('"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"\n' for path in paths)


class Runner:
    """Runs git in one checkout. Every method raises GitRefused."""

    def __init__(self, checkout: Checkout, environ: Mapping[str, str], *, seconds: float = QUICK_SECONDS) -> None:
        self.checkout, self.environ, self._seconds = checkout, environ, seconds
        self._config, self._variables = dict(_NO_DAEMONS), dict[str, str]()

    def at(self, checkout: Checkout) -> Self:
        """Git in another checkout, without this one's added settings and variables."""
        return type(self)(checkout, self.environ, seconds=self._seconds)

    def using(self, config: Mapping[str, str] | None = None, **variables: str) -> Self:
        """The same git, with these settings and variables added."""
        changed = self.at(self.checkout)
        changed._config, changed._variables = {**self._config, **(config or {})}, self._variables | variables
        return changed

    def _command(self, *arguments: str) -> tuple[list[str], dict[str, str]]:
        """The argv and the environment with which to run git."""
        root, git_dir = self.checkout.root, self.checkout.git_dir
        # Under `safe.bareRepository=explicit`, git enters a git folder only if it is named.
        place = ["-C", root, f"--git-dir={git_dir}"] if root == git_dir else ["-C", root]
        options = [word for name, value in self._config.items() for word in ("-c", f"{name}={value}")]
        environ = without_repository(self.environ)
        for name in _BEHAVIOUR_VARS:
            environ.pop(f"GIT_{name}", None)
        return ["git", *place, *options, *arguments], environ | self._variables

    def run(self, *arguments: str, text: str = "", may_say_no: bool = False) -> str:
        """Runs git with `text` as its input, and returns its output. With `may_say_no`, exit status 1 is no error."""
        argv, environ = self._command("--literal-pathspecs", "--no-optional-locks", *arguments)
        try:
            done = subprocess.run(
                argv, env=environ, input=os.fsencode(text), capture_output=True, timeout=self._seconds
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitRefused(f"git could not be run: {error}") from error
        if done.returncode not in (0, may_say_no):
            lines = os.fsdecode(done.stderr).splitlines() or [f"exit {done.returncode}"]
            fact = next((line for line in lines if not line.startswith(("warning:", "hint:"))), lines[0])
            raise GitRefused(fact, next((line.strip() for line in lines[1:] if line.strip().startswith("git ")), ""))
        return os.fsdecode(done.stdout)

    def answer(self, *arguments: str, text: str = "", may_say_no: bool = False) -> str:
        """Runs git, and returns its output without the last line end."""
        return self.run(*arguments, text=text, may_say_no=may_say_no).rstrip("\n")

    def rows(self, *arguments: str, text: str = "", may_say_no: bool = False) -> list[str]:
        """Runs git, and returns the NUL-separated items of its output, as `-z` gives them."""
        return list(filter(None, self.run(*arguments, text=text, may_say_no=may_say_no).split("\0")))

    def run_uninterruptibly(self, *arguments: str, text: str = "", keep: Sequence[int] = ()) -> None:
        """Runs git as the user would, out of reach of a signal to this process or its group.

        It inherits the descriptors in `keep`.
        """
        argv, environ = self._command(*arguments)
        try:
            # Files, since a pipe would cut git's input short or kill git if this process died.
            with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
                given.write(os.fsencode(text))
                given.seek(0)
                git = subprocess.Popen(
                    argv, env=environ, stdin=given, stdout=output, stderr=output, pass_fds=keep, start_new_session=True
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
