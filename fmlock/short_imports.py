"""A short cut to fmlock's own compiled modules.

A hook imports some thirty small modules, and the general search for them costs as much as running them: a fifth of
an interpreter start. This reads the same cache files, checks them as Python does, and leaves all else to Python.
"""

import marshal
import sys
from _frozen_importlib import ModuleSpec  # `importlib.machinery` would import `warnings`
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

if sys.platform == "win32":
    import nt as calls
else:
    import posix as calls  # `os` is not loaded yet: see system/lean_os.py

__all__ = ["OwnModules", "calls", "preload"]

_SEP = "\\" if sys.platform == "win32" else "/"
_PACKAGE = __file__.rpartition(_SEP)[0] + _SEP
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
        stem = _PACKAGE + name[len("fmlock.") :].replace(".", _SEP)
        is_package = name.count(".") == 1 and calls.access(stem, calls.F_OK)
        folder, _, module = (stem + _SEP + "__init__" if is_package else stem).rpartition(_SEP)
        source, cache = f"{folder}{_SEP}{module}.py", f"{folder}{_SEP}__pycache__{_SEP}{module}{_CACHE_SUFFIX}"
        loader = _Loader(name, source)
        try:
            found = calls.stat(source)
            descriptor = calls.open(cache, calls.O_RDONLY | getattr(calls, "O_BINARY", 0))
            try:
                data = calls.read(descriptor, 1 << 16)  # a longer file fails to load below
            finally:
                calls.close(descriptor)
            # No flags, then the source's time and size.
            stamp = (int(found.st_mtime) & 0xFFFFFFFF) << 32 | (found.st_size & 0xFFFFFFFF) << 64
            if data[:_HEADER_BYTES] != MAGIC_NUMBER + stamp.to_bytes(12, "little"):
                return None
            loader.code = marshal.loads(memoryview(data)[_HEADER_BYTES:])
        except (OSError, EOFError, ValueError):
            return None
        spec = ModuleSpec(name, loader, origin=source)
        spec.has_location, spec.cached = True, cache
        spec.submodule_search_locations = [folder] if is_package else None
        return spec


def preload(names: str) -> None:
    """Run these modules, each after its package, without the import system's locks: so only before any thread starts.

    This is a hint. At the first surprise it stops, and the real import does the rest or raises in its proper place.
    """
    for name in (f"fmlock.{each}" for each in names.split()):
        if name in sys.modules:
            continue
        package, _, last = name.rpartition(".")
        spec = OwnModules.find_spec(name)
        if not (spec and isinstance(spec.loader, _Loader) and package in sys.modules):
            return
        module = sys.modules[name] = type(sys)(name)
        module.__dict__.update(__spec__=spec, __loader__=spec.loader, __file__=spec.origin, __package__=spec.parent)
        if spec.submodule_search_locations:
            module.__path__ = spec.submodule_search_locations
        try:
            exec(spec.loader.code, module.__dict__)
        except Exception:
            del sys.modules[name]
            return
        setattr(sys.modules[package], last, module)
