"""Turning what a person saved into text."""

import pytest

from fmlock.core.text import decode_user_text

TEXT = "name = 'café'\nnext\n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_every_usual_way_to_save_a_text_gives_that_text(encoding, mark, end):
    assert decode_user_text((mark + TEXT.replace("\n", end)).encode(encoding)) == TEXT


def test_another_encoding_is_refused_with_its_line_or_replaced_on_request():
    with pytest.raises(ValueError, match="line 2 is not UTF-8"):
        decode_user_text(b"one\ncaf\xe9")
    assert decode_user_text(b"one\ncaf\xe9", "replace") == "one\ncaf\ufffd"
