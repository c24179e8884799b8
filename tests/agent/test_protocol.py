import pytest

from tui_bench.core.protocol import FrameReader, ProtocolError, decode


@pytest.mark.parametrize("head", [b"", b"[]", b"\xff{}", b'{"a":' * 100_000], ids=len)
def test_a_head_must_be_a_json_object(head):
    with pytest.raises(ProtocolError, match="JSON"):
        decode(head)


def test_a_banner_is_refused_at_once_as_too_long():
    reader = FrameReader()
    reader.feed(b"Welcome to Ubuntu")
    with pytest.raises(ProtocolError, match="1 GiB"):
        reader.take()
