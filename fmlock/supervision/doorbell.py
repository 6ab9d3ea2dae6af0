"""The file that a harness watches, to fire auto-arm in an idle session. Auto-arm makes all its usual checks.

A runner of 0.1.0 imports this when its task ends, perhaps after an upgrade. So it imports nothing itself.
"""

from typing import Any


def ring(home: Any) -> None:
    home.files.overwrite(home.state.doorbell, f"{home.system.nonce()}\n".encode())
