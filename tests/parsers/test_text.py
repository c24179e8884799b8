import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tui_bench.core.text import decode, plain
from tui_bench.encoding import saved_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_jobs_output_is_utf_8(encoding):
    assert decode("54.5 ± 7.6 µs\n".encode(encoding)) == "54.5 ± 7.6 µs\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@given(
    text=st.text() | st.text("a\n\0\x1b\x7f±é→模型😀") | st.text("# coding: cp1252\né").map(lambda t: t * 500)
)
@example(text="")
@example(text="]\na🚀c")
@example(text="\x7f")
@example(text="# coding: cp1252\né")
def test_saved_unicode_is_never_misread(encoding, text):
    if encoding.startswith("utf-16"):
        text = f"a{text}"  # The mark and then a NUL would be the mark of UTF-32.
        assert saved_text(f"\ufeff{text}".encode(encoding)) == text
    else:
        assert saved_text(text.lstrip("\ufeff").encode(encoding)) == text.lstrip("\ufeff")


@pytest.mark.parametrize("text", ["é", "µs", "54.5 ± 7.6 µs\n", "name;price\r\n“Größe”;5 €\r\n"])
def test_saved_windows_1252(text):
    assert saved_text(text.encode("cp1252")) == text


def test_saved_bytes_of_no_known_encoding():
    assert saved_text(b"a\x81") is None


def test_broken_bytes_leave_the_rest_of_utf_8_alone():
    assert decode("± ".encode() + b"\xff ok") == "± \ufffd ok"
    assert decode("7 µs".encode("cp1252")) == "7 \ufffds"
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


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_the_parse_command_reads_a_saved_file(local, encoding):
    (local.work / "saved.csv").write_text("op;runtime_ms\r\ncopié;1,25\r\n", encoding)
    [metric] = local.json("parse", "csv", "saved.csv")["metrics"]
    assert (metric["labels"], metric["value"]) == ({"op": "copié"}, 1.25)
