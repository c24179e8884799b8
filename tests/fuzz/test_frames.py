"""However a stream is cut or damaged, the reader gives its frames or a ProtocolError."""

import contextlib

from hypothesis import strategies as st

from tests.fuzz.fuzzing import damaged, fuzzer
from tui_bench.core.protocol import FrameReader, ProtocolError, decode, encode

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(), st.lists, max_leaves=5
)
FRAMES = st.lists(st.tuples(st.dictionaries(st.text(), VALUES, max_size=2), st.binary()), max_size=3)
SIZES = st.integers(1, 50)
STREAM = (encode({"op": "log", "at": [1, 2.5, None]}, b"body") + encode({})).decode("latin-1")


def receive(stream, size):
    """The frames that arrive before any error."""
    reader, frames = FrameReader(), []
    with contextlib.suppress(ProtocolError):
        for start in range(0, len(stream), size):
            reader.feed(stream[start : start + size])
            for head, body in reader:
                frames.append((decode(head), body))
    return frames


@fuzzer(lambda: st.tuples(FRAMES, SIZES), examples=100)
def test_frames_survive_being_cut_anywhere(drawn):
    frames, size = drawn
    assert receive(b"".join(encode(*frame) for frame in frames), size) == frames


@fuzzer(lambda: st.tuples(damaged([STREAM], [*'\0\1\xff{}[]":,1e']), SIZES), examples=200)
def test_damage_reads_alike_however_it_arrives(drawn):
    stream, size = drawn[0].encode("latin-1"), drawn[1]
    frames = receive(stream, size)
    assert frames == receive(stream, len(stream) + 1)
    assert all(isinstance(message, dict) for message, _ in frames)
