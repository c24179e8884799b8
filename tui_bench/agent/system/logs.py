"""Reads the logs that jobs are writing."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

from tui_bench.core.errors import UserError
from tui_bench.core.text import decode

_PROGRESS_BYTES = 1 << 15


def log_path(folder: str, name: str) -> str:
    path = os.path.normpath(os.path.join(folder, name))
    if not path.startswith(folder + "/"):
        raise UserError(f"{name} is not a log")
    return path


def read_log(folder: str, name: str, offset: int, most: int) -> tuple[int, int, bytes]:
    """The log's size, where the bytes start, and the bytes. A negative offset counts from the end."""
    try:
        with open(log_path(folder, name), "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            start = max(0, size + offset) if offset < 0 else offset
            return size, start, os.pread(file.fileno(), max(0, min(most, size - start)), start)
    except FileNotFoundError:
        return 0, 0, b""


def glance(folder: str, name: str) -> dict[str, Any]:
    """The log's size, the progress that the tool has printed, and the keeper's figures so far."""
    from tui_bench.agent.metrics.parsers.progress import read_progress

    # A tool says at the start how much there is to do, and at the end how far it has got.
    size, start, text = read_log(folder, name, -_PROGRESS_BYTES, _PROGRESS_BYTES)
    if start:
        head = read_log(folder, name, 0, min(start, _PROGRESS_BYTES))[2]
        text = head + b"\n" * (start > _PROGRESS_BYTES) + text
    progress = read_progress(decode(text)) if text else None
    figures = {"log_bytes": size, "progress": progress._asdict() if progress else None}
    with contextlib.suppress(ValueError):  # It is absent, or being written.
        figures.update(json.loads(read_log(folder, f"{name}.live", 0, 1 << 16)[2]))
    return figures
