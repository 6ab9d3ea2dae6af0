"""A short cut to fmlock's own compiled modules.

A hook imports some thirty small modules, and the general search for them costs as much as running them: a fifth of
an interpreter start. This reads the same cache files, checks them as Python does, and leaves all else to Python.
"""

import marshal
import os
import sys
from _frozen_importlib import ModuleSpec  # `importlib.machinery` would import `warnings`
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_PACKAGE = os.path.dirname(__file__) + os.sep
_CACHE_SUFFIX = f".{sys.implementation.cache_tag}.pyc"
_HEADER_BYTES = 16


class _Loader(SourceFileLoader):
    code: "CodeType"

    def get_code(self, fullname: str) -> "CodeType":
        return self.code


class OwnModules:
    """For `sys.meta_path`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("fmlock.") or sys.flags.optimize or sys.pycache_prefix:
            return None
        stem = _PACKAGE + name[len("fmlock.") :].replace(".", os.sep)
        is_package = name.count(".") == 1 and os.access(stem, os.F_OK)
        folder, _, module = (stem + os.sep + "__init__" if is_package else stem).rpartition(os.sep)
        source, cache = f"{folder}{os.sep}{module}.py", f"{folder}{os.sep}__pycache__{os.sep}{module}{_CACHE_SUFFIX}"
        loader = _Loader(name, source)
        try:
            found = os.stat(source)
            descriptor = os.open(cache, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            try:
                data = os.read(descriptor, 1 << 16)  # a longer file fails to load below
            finally:
                os.close(descriptor)
            # No flags, then the source's time and size.
            stamp = (int(found.st_mtime) & 0xFFFFFFFF) << 32 | (found.st_size & 0xFFFFFFFF) << 64
            if data[:_HEADER_BYTES] != MAGIC_NUMBER + stamp.to_bytes(12, "little"):
                return None
            loader.code = marshal.loads(data[_HEADER_BYTES:])
        except (OSError, EOFError, ValueError):
            return None
        spec = ModuleSpec(name, loader, origin=source)
        spec.has_location, spec.cached = True, cache
        spec.submodule_search_locations = [folder] if is_package else None
        return spec
