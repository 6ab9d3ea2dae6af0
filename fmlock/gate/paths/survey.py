"""A first walk through a tool call, which judges nothing and lists the homes that it may write in."""

from collections.abc import Mapping

from fmlock.gate.paths.path_judge import PathJudge
from fmlock.gate.verdict import NO_OBJECTION, Verdict
from fmlock.home import Home
from fmlock.home.locate import Homes
from fmlock.home.nested import homes_below


class Survey(PathJudge):
    """A `PathJudge` that objects to nothing, and collects the homes that it is asked about in `entered` and `swept`."""

    knows_settings = False  # any home may have turned checks off, so list every home that a check concerns

    def __init__(self, homes: Homes) -> None:
        super().__init__(homes)
        self.entered: dict[Home, None] = {}  # homes that the call may write in, in the order met
        self.swept: dict[Home, None] = {}  # homes that it reaches as a whole, from a folder above

    def judge_path(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        if (real := self._written_path(path, follow=follow)) and (home := self.homes.around(real)):
            (self.swept if real == home.path and not follow else self.entered)[home] = None
        return NO_OBJECTION

    def judge_repository(self, directory: str) -> Verdict:
        real = self.resolve(directory)
        if real and (home := self.homes.around(real)):
            self.entered[home] = None
        elif real and (top := self.checkout_of(real)):
            self.entered |= {each: None for each in self._below(top) if self.checkout_of(each.path) == top}
        return NO_OBJECTION

    def judge_shared(self, root: str, reason: str) -> Verdict:
        return self.judge_repository(root)

    def judge_sweep(self, path: str, verdict: Verdict, *, certain: bool) -> Verdict:
        if real := self.resolve(path, follow=False):
            self.swept |= dict.fromkeys(self._below(real))
        return verdict

    def counts_as_write(self, cwd: str, words: list[str]) -> bool:
        self.entered |= dict.fromkeys(filter(None, map(self.homes.around, self._named_paths(cwd, words))))
        return False

    def is_lock_used_from(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> bool:
        if found := self._find_home(cwd, environ, places):
            self.judge_path(found.path)
        return False

    def _below(self, folder: str) -> list[Home]:
        return homes_below(self.homes, folder)
