"""What core/policy.py may ask. The layers above find the answers."""

from typing import Protocol

from attrs import frozen

from fmlock.core.ownership import Decision


class Owner(Protocol):
    """Facts about whoever holds the home."""

    @property
    def is_gone(self) -> bool:
        """It is dead, or there is none."""

    @property
    def is_visitor(self) -> bool:
        """It holds the home only until it is idle."""

    @property
    def takes_turns(self) -> bool:
        """The settings say `handover = "idle"`."""

    @property
    def is_movable(self) -> bool:
        """A hook, a takeover or the queue gave it the lock, outside a firstmate home."""

    @property
    def is_idle(self) -> bool:
        """Its turn is known to have ended, and nothing of its own goes on."""

    @property
    def has_queue(self) -> bool:
        """A session waits for the home."""


class OtherHomes(Protocol):
    """Facts about the other homes that a session holds."""

    @property
    def owns_one(self) -> bool:
        """It holds one, and not as a visitor."""

    @property
    def visits_one(self) -> bool:
        """It holds one as a visitor."""


class Facts(Protocol):
    """Facts about one session and one home, at a hook."""

    @property
    def lock(self) -> Decision:
        """How the session stands with the lock."""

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
        """A task or a wake is in flight there."""

    @property
    def has_changes(self) -> bool:
        """The checkout has uncommitted changes."""

    @property
    def was_put_out(self) -> bool:
        """`release --force` has just put the session out."""

    @property
    def is_typed(self) -> bool:
        """The user typed the prompt."""

    @property
    def is_planning(self) -> bool:
        """The session is in plan mode."""

    @property
    def has_own_work(self) -> bool:
        """The session has a task or a result there."""

    @property
    def has_job(self) -> bool:
        """A background job or sub-agent that it used there may be running."""

    @property
    def lasts_one_turn(self) -> bool:
        """It is on a server that never says when a session ends."""

    @property
    def expects_wake(self) -> bool:
        """A wake will bring it another turn."""

    @property
    def process_goes_on(self) -> bool:
        """Its process goes on with another session."""

    @property
    def has_later_session(self) -> bool:
        """Its process has a later session already."""


@frozen(slots=False)
class CallFacts:
    """What a tool call does in one home, as the gate has judged it."""

    only_reads: bool  # whatever is not known only to read counts as a write
    acquires: bool  # a command in it would take the lock
    is_allowed_for_owner: bool  # an owner could do it unasked
    is_never_allowed: bool  # it touches fmlock's state, or the settings deny it
    is_from_above: bool  # it removes or sweeps a folder that holds the home
