"""Which process table serves this machine."""

import sys
from collections.abc import Mapping

from fmlock.system.processes import ProcessTable, ProcTable

TABLE_VARIABLE, PSUTIL = "FMLOCK_PROCESS_TABLE", "psutil"


def process_table(environ: Mapping[str, str]) -> ProcessTable:
    choice = environ.get(TABLE_VARIABLE)
    if sys.platform == "linux" and choice != PSUTIL:
        return ProcTable()
    if sys.platform == "darwin" and choice != PSUTIL:
        from fmlock.system import darwin, darwin_table

        if darwin.is_understood():
            return darwin_table.DarwinTable()
    from fmlock.system.psutil_table import PsutilTable

    return PsutilTable()
