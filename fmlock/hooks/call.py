"""One firing of a hook."""

from fmlock.core.identity import Caller
from fmlock.harnesses import current_caller
from fmlock.harnesses.base import NEVER, Harness, Waking
from fmlock.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.harnesses.base import Payload
    from fmlock.lock.lock import Lock

# How long the registration that acted on a hook keeps the right to.
_TWIN_SECONDS = 10.0


class HookCall:
    """`agent` is the harness whose settings registered the hook. Some others load Claude's too."""

    def __init__(
        self, hook: str, home: Home, agent: Harness, payload: "Payload", *, registration: str, timeout: float
    ) -> None:
        self.hook, self.home, self.agent, self.payload = hook, home, agent, payload
        self.registration, self.timeout = registration, timeout
        self.began = home.system.now()
        self._caller: Caller | None = None

    @property
    def lock(self) -> "Lock":
        from fmlock.lock.lock import Lock  # an idle Stop never looks at the lock

        return Lock(self.home)

    @property
    def caller(self) -> Caller:
        if self._caller is None:
            self._caller = current_caller(self.home.system, self.agent.hook_session(self.payload))
        return self._caller

    @property
    def waking(self) -> Waking:
        own_hooks = self.caller.harness == self.agent.name and self.caller.anchor
        return self.agent.waking(self.caller, self.payload) if own_hooks else NEVER

    def is_twin(self) -> bool:
        """With hooks in both the project's and the user's settings, has the other copy taken this event?

        Whichever comes first acts, so neither needs to know which settings the harness has loaded.
        """
        from fmlock.home import notices

        if self.caller.life is None:
            return False
        key, now = f"{self.hook} {self.caller.life.pid} {self.caller.session}", self.home.system.now()
        with self.home.mutex() as held:
            match notices.recall(self.home).get(key):
                case [str(other), float(when)] if other != self.registration and abs(now - when) < _TWIN_SECONDS:
                    return True
            notices.remember(held, key, [self.registration, now])
        return False
