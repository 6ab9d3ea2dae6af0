"""The patch format of the `apply_patch` tool, which Codex and OpenCode share."""

HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")


def patched_paths(patch: str) -> tuple[str, ...]:
    """Every path that the patch's headers name. Both agents allow white space around a header."""
    lines = (line.strip() for line in patch.split("\n"))
    paths = [line.partition(":")[2].strip() for line in lines if line.startswith(HEADERS)]
    # A patch in some form that is not known here could write anywhere, so it counts as writing where it runs.
    return tuple(dict.fromkeys(filter(None, paths))) or (".",)
