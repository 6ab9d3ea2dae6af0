"""After the agent has entered a worktree or left one, the session's own home is where it now is."""

from fmlock.agents.hooks import Reply
from fmlock.hooks import session_start
from fmlock.hooks.call import Firing


def run(firing: Firing) -> Reply:
    if firing.agent.is_subagent(firing.payload):
        return Reply("a sub-agent only visits")
    return session_start.run(firing)
