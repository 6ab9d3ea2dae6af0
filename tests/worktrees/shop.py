"""A project for the tests of landing."""

from tests.support import FMLOCK, eventually
from tests.support.commands import git
from tests.support.repositories import copy_repository

LINES = "".join(f"{number}\n" for number in range(20))
FIRST = f"""
git init -qb main; git commit -q --allow-empty -m first
printf '{LINES}' | tee a > b; printf '.env\\n/.fmlock/\\ncache\\n' > .gitignore
git add .; git commit -qm 'change a b .gitignore'
"""


class Shop:
    """A project on `main`, whose check logs each tree that it sees and fails on a file called `bad`."""

    def __init__(self, world):
        self.world, self.main, self.log = world, world.home, world.root / "checked"
        self.worktrees = self.main.with_name(self.main.name + ".worktrees")
        copy_repository(FIRST, self.main)
        self.check("! ls bad")

    def check(self, command, more="", **options):
        logged = f"git rev-parse HEAD^{{tree}} >> {self.log}; {command}"
        self.world.settings(f"[land]\ncheck = '''{logged} '''\n{more}", **options)

    def git(self, *arguments, at=None):
        return git(self.world, *arguments, cwd=at).out.strip()

    def commit(self, folder, /, **files):
        for name, text in files.items():
            (folder / name).write_text(text)
        self.git("add", "-f", "--", *files, at=folder)
        self.git("commit", "-qm", "change " + " ".join(files), at=folder)

    def worktree(self, name, *options, **files):
        made = self.world.terminal.fmlock("worktree", name, *options)
        assert made.status == 0, made
        path = self.worktrees / name
        if files:
            self.commit(path, **files)
        return path

    def land(self, folder, *options):
        return self.world.terminal.fmlock("land", *options, cwd=folder)

    def start(self, folder, *options, by=None):
        return (by or self.world.terminal).start(FMLOCK, "land", *options, cwd=folder)

    @property
    def files(self):
        """On `main`, but for the usual ones."""
        return set(self.git("ls-tree", "-r", "--name-only", "main").split()) - {"a", "b", ".gitignore"}

    @property
    def checked(self):
        return self.log.read_text().split() if self.log.exists() else []

    def everything(self, *folders):
        """Each checkout's head, its log, its status and its files."""
        return [
            [self.git(*words, at=folder) for words in (["reflog"], ["rev-parse", "HEAD"], ["status", "-sb"])]
            + [{path: path.read_bytes() for path in folder.iterdir() if path.is_file()}]
            for folder in folders
        ]

    def refused(self, folder, *options, status=1):
        before = self.everything(self.main, folder)
        result = self.land(folder, *options)
        assert result.status == status and "Traceback" not in result.err, result
        assert self.everything(self.main, folder) == before
        return result

    def follow(self, result, start, folder):
        """Runs the command of the message that begins so."""
        (command,) = [each for each in result.err.split("`")[1::2] if each.startswith(start)]
        user = {f"GIT_{role}_{part}": "t" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        return self.world.terminal.run("sh", "-c", command, cwd=folder, env=user)


def says(running, text):
    eventually(lambda: running.done or text in running._text(".err"), text)
    assert not running.done, running.result()
