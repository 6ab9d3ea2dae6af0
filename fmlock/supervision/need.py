"""What a session's turn end has to wait for. Auto-arm and the guard must agree on this, so it is decided here."""

from fmlock.core.values import ProcessRef
from fmlock.lock.home import Home
from fmlock.supervision import activity, tasks, wakes


class Need:
    """`holding` is the session's process if waiting keeps its turn open. Then only its own tasks count."""

    def __init__(self, home: Home, nonce: str, holding: ProcessRef | None) -> None:
        self.tasks = tasks.in_flight(home)
        self.wakes = wakes.pending(home, nonce)
        self.network = activity.has_network_worker(home)
        if holding:
            self.tasks = [task for task in self.tasks if task.starter == tasks.starter_tag(holding)]
            self.network = False

    @property
    def is_unmet(self) -> bool:
        return bool(self.tasks or self.network or any(each.state == activity.QUEUED for each in self.wakes))
