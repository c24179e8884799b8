"""Frames on a byte stream: between client and agent, and between agent and keeper.

A frame is two lengths, a JSON object, and raw bytes. An agent greets each client with its `protocol` and
`release`; then every request, `{"op": ...}`, gets one reply, which is `{"error": ...}` when it is refused.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator, Mapping
from typing import Any, Dict

# Raised when a request or reply changes its meaning. The greeting and `retire` never change.
PROTOCOL = 1
MAX_FRAME_BYTES = 1 << 30

Message = Dict[str, Any]

_LENGTHS = struct.Struct("!II")

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class ProtocolError(ConnectionError):
    """The other end sent something that is not a frame."""


def frame(head: bytes, body: bytes = b"") -> bytes:
    return _LENGTHS.pack(len(head), len(body)) + head + body


def encode(message: Mapping[str, Any], body: bytes = b"") -> bytes:
    return frame(to_json(message).encode(), body)


def decode(head: bytes) -> Message:
    try:
        message = json.loads(head.decode())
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
        with memoryview(buffer) as view:
            parts = bytes(view[_LENGTHS.size : middle]), bytes(view[middle:end])
        del buffer[:end]
        return parts

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(self.take, None)
