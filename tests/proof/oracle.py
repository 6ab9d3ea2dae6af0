"""What must hold, judged from what callers were told and from the bytes on disk. It imports nothing of fmlock's."""

import json
from dataclasses import dataclass
from math import inf


class Violation(AssertionError):
    pass


@dataclass
class Span:
    """Something that concerned `session` and took effect at some moment between two ticks."""

    session: object
    start: int
    end: float = inf


class Oracle:
    def __init__(self):
        self.events = []  # everything that a later verdict can depend on; its length is the clock
        self.yeses, self.noes = [], []
        self.endings = []  # what may rightly end an ownership: death, a release, a person's order
        self.tenure = None  # the nonce in the record
        self.overwritten = False  # the bash script has written `.lock` since that tenure began
        self._was_overwritten = {}  # the same, for each earlier tenure when its record was replaced
        self.generation = self.granted_generation = 0

    def tick(self, *event):
        self.events.append(event)
        return len(self.events)

    def answered(self, session, start, yes):
        (self.yeses if yes else self.noes).append(Span(session, start, self.tick("answer", session.name, yes)))

    def may_end(self, session):
        self.endings.append(Span(session, self.tick("may end", session.name)))
        return self.endings[-1]

    def close(self, ending, refused=False):
        ending.end = self.tick("closed", ending.start, refused)
        if refused:
            self.endings.remove(ending)

    def _could_end(self, first, later):
        return any(e.session is first.session and e.start < later.end and e.end > first.start for e in self.endings)

    def judge_answers(self):
        """Of two sessions told yes, one's ownership must have been ended in between. So too for a yes, then a no."""
        for index, later in enumerate(self.yeses):
            for first in self.yeses[:index]:
                if first.session is later.session or self._could_end(first, later):
                    continue
                if not (later.start < first.end and self._could_end(later, first)):
                    raise Violation(f"two owners: {first.session} and {later.session}")
        for no in self.noes:
            for yes in self.yeses:
                if yes.session is no.session and yes.end < no.start and not self._could_end(yes, no):
                    raise Violation(f"lost ownership: {no.session} was told no, and nothing had ended its tenure")

    def record_replaced(self, data):
        generation, tenure = _parse(data)
        begins = tenure not in (None, self.tenure)
        if generation < self.generation + begins:
            raise Violation(f"generation {generation} follows {self.generation}")
        self._was_overwritten[self.tenure] = self.overwritten
        self.overwritten &= not begins
        self.generation, self.tenure = generation, tenure
        self.tick("record", generation, tenure)

    def granted(self, generation):
        self.granted_generation = max(self.granted_generation, generation)

    def rebooted(self, data):
        """A change that nobody was told of may be lost."""
        tenure = _parse(data)[1] if data else None
        self.overwritten |= tenure != self.tenure and self._was_overwritten.get(tenure, False)
        self.generation, self.tenure = self.granted_generation, tenure

    def bash_wrote(self):
        self.overwritten = True
        self.tick("bash wrote")

    def fenced_write(self, nonce):
        if nonce != self.tenure or self.overwritten:
            raise Violation("a write under a stale snapshot")

    def leased_write(self, nonce):
        """A lease keeps new owners out, but does not stop a release."""
        if self.tenure not in (nonce, None) or self.overwritten:
            raise Violation("a new owner during a lease")


def _parse(data):
    try:
        record = json.loads(data)
    except ValueError:
        raise Violation(f"a torn record: {data!r}") from None
    return record["generation"], record["current"] and record["current"]["tenure"]["nonce"]
