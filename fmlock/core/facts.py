"""The facts that core/policy.py may ask for, as protocols. Higher layers implement them."""

from typing import Protocol

from attrs import frozen

from fmlock.core.ownership import Decision


class Owner(Protocol):
    """Facts about whoever holds the home."""

    @property
    def is_gone(self) -> bool:
        """The owner is dead, or there is none."""

    @property
    def is_visitor(self) -> bool:
        """The owner is a visitor: it holds the home only until it is idle."""

    @property
    def takes_turns(self) -> bool:
        """The settings say `handover = "idle"`."""

    @property
    def is_movable(self) -> bool:
        """The lock may move unasked: it came from a hook, a takeover or the queue, outside a firstmate home."""

    @property
    def is_idle(self) -> bool:
        """The owner's turn is known to have ended, and it has no work still running."""

    @property
    def has_queue(self) -> bool:
        """A session waits for the home."""


class OtherHomes(Protocol):
    """Facts about the other homes that a session holds."""

    @property
    def owns_one(self) -> bool:
        """The session holds another home, and not as a visitor."""

    @property
    def visits_one(self) -> bool:
        """The session holds another home as a visitor."""


class Facts(Protocol):
    """Facts about one session and one home, at a hook."""

    @property
    def lock(self) -> Decision:
        """The ownership decision for this session and this home."""

    @property
    def owner(self) -> Owner:
        """Whoever holds the home, which may be this session."""

    @property
    def is_outside(self) -> bool:
        """The home is not the session's own."""

    @property
    def takes_at_first_write(self) -> bool:
        """The settings say `acquire = "first-write"`."""

    @property
    def is_firstmates(self) -> bool:
        """The home was set up with `init --firstmate`."""

    @property
    def is_bystander(self) -> bool:
        """The session is a crewmate or a gate agent, and the home is firstmate's."""

    @property
    def is_anothers_worktree(self) -> bool:
        """Another open session asked for this worktree, or has left work in it."""

    @property
    def has_work(self) -> bool:
        """A task or a wake is in flight in the home."""

    @property
    def has_changes(self) -> bool:
        """The checkout has uncommitted changes."""

    @property
    def was_forced_out(self) -> bool:
        """The lock's last change was a `release --force` that removed this session."""

    @property
    def is_typed(self) -> bool:
        """The user typed the prompt."""

    @property
    def is_planning(self) -> bool:
        """The session is in plan mode."""

    @property
    def has_own_work(self) -> bool:
        """The session has a task or an undelivered result in the home."""

    @property
    def has_job(self) -> bool:
        """A background job or sub-agent that the session used in the home may be running."""

    @property
    def lasts_one_turn(self) -> bool:
        """The session is on a server that never reports a session's end, so it holds a home turn by turn."""

    @property
    def expects_wake(self) -> bool:
        """A wake will start another turn of the session."""

    @property
    def process_goes_on(self) -> bool:
        """The session is ending, but its process goes on with another session."""

    @property
    def has_later_session(self) -> bool:
        """The session's process already runs a later session."""


@frozen(slots=False)
class CallFacts:
    """What a tool call does in one home, as the gate has judged it."""

    only_reads: bool  # whatever is not known only to read counts as a write
    acquires: bool  # a command in it would take the lock
    is_allowed_for_owner: bool  # an owner could make the call without the user being asked
    is_never_allowed: bool  # it touches fmlock's state, or the settings deny it
    is_from_above: bool  # it removes or sweeps a folder that holds the home
