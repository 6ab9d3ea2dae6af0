"""Comparing what a release reported with what this code reports of the same files."""

# Words for people, which a release may change.
_PROSE = ("detail", "note", "summary", "next_step", "reason", "activity_reason")


def assert_kept(old, new, path):
    """Every key, item and value of the JSON in `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{path}.{key}"
            if key in _PROSE or key.endswith("_seconds"):  # the latter follow the clock
                assert type(new[key]) is type(old[key]), f"{path}.{key}"
            else:
                assert_kept(old[key], new[key], f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for before, after in zip(old, new, strict=True):
            assert_kept(before, after, f"{path}[]")
    else:
        assert new == old, path
