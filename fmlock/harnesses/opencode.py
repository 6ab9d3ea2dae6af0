"""OpenCode."""

from fmlock.core.identity import SERVER, SESSION, Program
from fmlock.core.values import Process
from fmlock.harnesses.base import Harness


class OpenCode(Harness):
    def role(self, process: Process) -> str:
        return SERVER if Program(process).arguments[:1] in (("serve",), ("web",), ("acp",)) else SESSION


OPENCODE = OpenCode("opencode", ("opencode", ".opencode"))
