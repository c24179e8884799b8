"""Frames on a byte stream: between client and agent, and between agent and keeper.

A frame is two lengths, a JSON object, and raw bytes. An agent greets each client with its `protocol` and
`release`; then every request, `{"op": ...}`, gets one reply, which is `{"error": ...}` when it is refused.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Dict

# Raised when a request or reply changes its meaning. The greeting and `retire` never change.
PROTOCOL = 1
MAX_FRAME_BYTES = 1 << 30

Message = Dict[str, Any]

_LENGTHS = struct.Struct("!II")


def _quick_encoder() -> Callable[[Any], str]:
    """`json.dumps` builds its C encoder anew for each call, which takes longer than a small value does."""
    encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)
    try:
        from _json import encode_basestring_ascii, make_encoder

        pieces = make_encoder(
            None, encoder.default, encode_basestring_ascii, None, ":", ",", False, False, True
        )
    except (ImportError, TypeError):
        return encoder.encode
    return lambda value: "".join(pieces(value, 0))


to_json = _quick_encoder()
_scan = json.JSONDecoder().raw_decode


def from_json(text: str) -> Any:
    """For JSON of our own making, which has no space around it."""
    return _scan(text)[0]


class ProtocolError(ConnectionError):
    """The other end sent something that is not a frame."""


def frame(head: bytes, body: bytes = b"") -> bytes:
    return _LENGTHS.pack(len(head), len(body)) + head + body


def encode(message: Mapping[str, Any], body: bytes = b"") -> bytes:
    return frame(to_json(message).encode(), body)


def decode(head: bytes) -> Message:
    try:
        message = from_json(head.decode())
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"a frame is not JSON: {error}") from error
    if not isinstance(message, dict):
        raise ProtocolError("a frame is not a JSON object")
    return message


class FrameReader:
    """Cuts a stream into frames, however it arrives."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> tuple[bytes, bytes] | None:
        """The next whole frame's head and body."""
        buffer = self._buffer
        if len(buffer) < _LENGTHS.size:
            return None
        head_size, body_size = _LENGTHS.unpack_from(buffer)
        if head_size + body_size > MAX_FRAME_BYTES:
            raise ProtocolError(f"a frame of {head_size + body_size} bytes is over the limit of 1 GiB")
        middle = _LENGTHS.size + head_size
        end = middle + body_size
        if len(buffer) < end:
            return None
        parts = (
            bytes(buffer[_LENGTHS.size : middle]),
            bytes(memoryview(buffer)[middle:end]) if body_size else b"",
        )
        del buffer[:end]
        return parts

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(self.take, None)
