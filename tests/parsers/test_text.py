import pytest
from hypothesis import given
from hypothesis import strategies as st

from tui_bench.core.text import decode, plain


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_decode_recognises_the_encoding(encoding):
    assert decode("54.5 ± 7.6 µs\n".encode(encoding)) == "54.5 ± 7.6 µs\n"


def test_broken_bytes_leave_the_rest_of_utf_8_alone():
    assert decode("± ".encode() + b"\xff ok") == "± \ufffd ok"
    assert decode("ok …".encode()[:-1]) == "ok \ufffd"


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[1;32mok\x1b[0m\x1b[K\x1b[?25l", "ok"),
        ("\x1b]0;title\x07a\x1b]8;;file:///x\x1b\\b", "ab"),
        ("\x1bPq#0\x1b\\a\x1b(Bb\x1b7c", "abc"),
        ("\x9b31ma\x9d0;title\x9cb\x85\x00\x7f", "ab"),
        ("\x1b]0;never ended\nnext", "\nnext"),
        ("a\tb\r\nc\r\r\n", "a\tb\nc\n"),
        ("10%\r50%\r100%\ndone\r", "100%\ndone"),
        ("[red]x[/red] [0m", "[red]x[/red] [0m"),
    ],
)
def test_plain(raw, shown):
    assert plain(raw) == shown


@given(st.binary() | st.text("\x1b[]P\\;0m\x07\x9b\x9d\r\n\ta").map(str.encode))
def test_no_control_code_survives(data):
    assert not [c for c in plain(decode(data)) if (c < " " and c not in "\t\n") or "\x7f" <= c <= "\x9f"]
