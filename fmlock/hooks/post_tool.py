"""The post-tool hook: after the agent enters or leaves a worktree, make that checkout the session's own home."""

from fmlock.agents.hooks import Reply
from fmlock.hooks import session_start
from fmlock.hooks.call import Firing


def run(firing: Firing) -> Reply:
    if firing.agent.is_subagent(firing.payload):
        return Reply("a sub-agent only visits")
    return session_start.run(firing)
