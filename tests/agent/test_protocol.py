import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tui_bench.agent.protocol import FrameReader, ProtocolError, decode, encode

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(), st.lists, max_leaves=5
)


@given(
    st.lists(st.tuples(st.dictionaries(st.text(), VALUES, max_size=2), st.binary()), max_size=3),
    st.integers(1, 50),
)
def test_frames_survive_being_cut_anywhere(frames, size):
    stream, reader, received = b"".join(encode(*each) for each in frames), FrameReader(), []
    for start in range(0, len(stream), size):
        reader.feed(stream[start : start + size])
        received += [(decode(head), body) for head, body in reader]
    assert received == frames


@given(st.binary())
def test_noise_gives_an_object_or_a_protocol_error(noise):
    with contextlib.suppress(ProtocolError):
        assert isinstance(decode(noise), dict)


def test_a_banner_is_refused_at_once_as_too_long():
    reader = FrameReader()
    reader.feed(b"Welcome to Ubuntu")
    with pytest.raises(ProtocolError, match="1 GiB"):
        reader.take()
