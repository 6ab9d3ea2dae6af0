"""One driver for each agent CLI. Making one points that CLI at the lab's mock model."""

from tests.live.drivers.claude import Claude
from tests.live.drivers.codex import Codex
from tests.live.drivers.copilot import Copilot
from tests.live.drivers.gemini import Gemini
from tests.live.drivers.opencode import OpenCode
from tests.live.drivers.pi import Pi

DRIVERS = {driver.name: driver for driver in (Claude, Codex, Copilot, Gemini, OpenCode, Pi)}
