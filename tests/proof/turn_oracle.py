"""What must hold while sessions take turns. It knows what each session did and was told, and reads no file.

The world reports each change of owner as it is committed. A session is a `Member` with a process.
"""

from itertools import count

from tests.proof.oracle import Violation

TAKEOVER, IF_IDLE, RELEASE = "takeover", "takeover --if-idle", "release"
_NEVER = float("inf")


class Member:
    def __init__(self):
        self.working = False  # from a prompt hook's return or a passed write, until a Stop without jobs begins
        self.is_unannounced = False  # its turn began with a prompt hook that failed or was killed
        self.jobs = []  # its sub-agents and background calls
        self.known_jobs = set()  # those that a hook has met in this tenure
        self.tenures = 0
        self.losses = 0  # how often it gave the project up, or a person took it away
        self.asked_at = None  # from here on it may be in the queue
        self.queued_at = None  # from here on it certainly is
        self.resumed_at = 0
        self.expects_word = False  # it was told to wait, and not yet that the wait is over


class TurnOracle:
    def __init__(self, handover, members, counts):
        self.handover, self.members, self.counts = handover, members, counts
        self.owner = self.tenure = None
        self.pinned, self.moved_unasked = set(), set()  # tenures
        self.writer = None  # the last whose write passed, while it may still be writing
        self.author, self.writes, self.saved = None, 0, 0
        self.news, self.tasks, self.heard = set(), set(), ""
        self.tick = count(1).__next__

    def work_of(self, member):
        if member.working or member.known_jobs:
            return "is in a turn" if member.working else "has a sub-agent or a background job"
        return "has a task" if self.tasks else "has an undelivered wake" if self.news else ""

    def committed(self, new, tenure, *, request, since):
        """`request` is what a person or the owner asked for, if anything. The committer took the mutex at `since`."""
        old = self.owner if self.owner and self.owner.process.alive else None
        if old and request in (TAKEOVER, RELEASE):
            self.let_go(old)
        elif old:
            self._judge_move(old, request)
        if new and not request:
            self._judge_order(new, since)
        if new:
            how = request or ("queue" if new.queued_at else "write or acquire")
            self.counts[
                f"move: {how}, from {'a live owner' if old else 'a dead owner' if self.owner else 'nobody'}"
            ] += 1
            new.queued_at = None
            new.tenures += 1
        if old:
            old.known_jobs.clear()
        self.owner, self.tenure = new, tenure

    def _judge_move(self, old, request):
        if work := self.work_of(old):
            raise Violation(f"moved from a working owner: {old} {work}")
        if not request and self.handover == "ask":
            raise Violation(f'moved unasked from {old}, though the setting is "ask"')
        if not request:
            self.moved_unasked.add(self.tenure)
            self._judge_pins()
        if old.is_unannounced:
            self.counts["excluded: a move in a turn whose prompt hook failed, before its first write"] += 1
        if old.jobs:
            self.counts["excluded: a move from an owner whose sub-agent no hook had recorded in that tenure"] += 1
        old.asked_at = None

    def _judge_order(self, new, since):
        for each in self.waiting():
            if each is not new and each.queued_at < (new.asked_at or _NEVER):
                if not (each.suspended or each.resumed_at > since):
                    raise Violation(f"{new} jumped the queue, past {each}")
                self.counts["a suspended waiter was passed over"] += 1

    def waiting(self):
        return [each for each in self.members if each.queued_at and each.process.alive]

    def pin(self, tenure):
        self.pinned.add(tenure)
        self._judge_pins()

    def _judge_pins(self):
        if self.pinned & self.moved_unasked:
            raise Violation("moved unasked from a pinned lock")

    def let_go(self, member):
        member.losses += 1
        if self.writer is member:
            self.writer = None

    def wrote(self, member, job):
        """`job` is the sub-agent or the background call, if it is not the turn itself that writes."""
        other = self.writer
        if other not in (None, member) and other.process.alive:
            raise Violation(f"two writers: {other} and {member}")
        if self.owner is not member:
            raise Violation(f"two writers: {member} wrote in the project of {self.owner}")
        if self.author not in (None, member) and self.saved < self.writes:
            raise Violation(f"{member} wrote before the work of {self.author} was saved")
        self.writer = self.author = member
        self.writes += 1
        if job:
            member.known_jobs.add(job)
        else:
            member.working = True

    def rested(self, member):
        member.working = member.is_unannounced = False
        self.job_ended(member, None)

    def job_ended(self, member, job):
        member.known_jobs.discard(job)
        if self.writer is member and not (member.working or member.known_jobs):
            self.writer = None

    def expect(self, word):
        if word not in self.heard:
            self.news.add(word)

    def hear(self, member, text):
        self.heard += " ".join(word for word in text.split() if word.strip(".,:`") not in self.tasks)
        self.news = {word for word in self.news if word not in self.heard}
        if any(words in text for words in ("now owns", "this session owns", "no longer queued")):
            member.expects_word = False
