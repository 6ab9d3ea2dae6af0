"""What a session's turn end has to wait for. Auto-arm and the guard must agree on this, so it is decided here."""

from fmlock.core.values import ProcessRef
from fmlock.lock.home import Home
from fmlock.supervision import activity, collector, tasks, wakes
from fmlock.supervision.status_lines import CANCELLED


class Need:
    """Made under the fence, since it collects what tasks have reported.

    `holding` is the session's process if waiting keeps its turn open. Then only its own tasks count.
    """

    def __init__(self, home: Home, nonce: str, holding: ProcessRef | None) -> None:
        # Only an outside watcher knows whether it has reported a task's last word, so the .meta alone counts.
        outside = collector.has_outside_watcher(home)
        # Tasks first: one that ends meanwhile is then either still listed here or among the wakes, never neither.
        self.tasks = [
            task
            for task in tasks.unsettled(home)
            if task.in_flight or (outside and not task.is_own and task.verb != CANCELLED)
        ]
        self.unread = collector.collect(home)
        self.wakes = wakes.pending(home, nonce)
        self.network = activity.has_network_worker(home)
        if holding:
            starter = tasks.starter_tag(holding)
            self.tasks = [task for task in self.tasks if task.starter == starter]
            self.wakes = [each for each in self.wakes if each.wake.kind != wakes.TASK or each.wake.starter == starter]
            self.network = self.unread = False

    @property
    def is_unmet(self) -> bool:
        queued = any(each.state == activity.QUEUED for each in self.wakes)
        return bool(self.tasks or self.network or self.unread or queued)
