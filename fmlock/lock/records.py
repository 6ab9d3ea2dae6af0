"""Reading the small records that fmlock can rebuild or do without."""

from fmlock.core.codec import Stored
from fmlock.errors import NotRegular, TooLarge
from fmlock.system.files import Files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    S = TypeVar("S", bound=Stored)

RECORD_BYTES = 16 * 1024


def read_record(files: Files, path: str, kind: "type[S]") -> "S | None":
    """None if the file is missing or is no such record. A failing disk still raises."""
    try:
        data = files.read(path, RECORD_BYTES)
        return None if data is None else kind.from_json(data)
    except (ValueError, NotRegular, TooLarge):
        return None
