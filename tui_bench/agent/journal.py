"""A keeper's file: how far its attempt got, for an agent that was not there to hear it.

It holds one JSON object a line. The keeper's `flock` on it says that the keeper lives.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, TypedDict

from tui_bench.agent.outcome import Outcome, Success
from tui_bench.agent.protocol import to_json
from tui_bench.agent.streams import write_all

FORMAT = 1
_MOST_BYTES = 1 << 16


class Report(TypedDict, total=False):
    """What became of an attempt or a review."""

    state: str
    outcome: Outcome
    success: Success  # to be remembered


class Notes(TypedDict, total=False):
    """An attempt's lines, merged. Keys appear in this order as it proceeds."""

    keeper: int  # its pid; from here on the outputs may have been touched
    boot: str
    session: int
    born: float | None
    report: Report


class Journal:
    def __init__(self, file: int) -> None:
        self._file = file
        self._attempt = ""
        self._size = 0

    def begin(self, attempt: str, notes: Notes) -> None:
        # An agent gives the next order only once it has stored the last report, so old lines may go.
        if self._size > _MOST_BYTES:
            os.ftruncate(self._file, 0)
            self._size = 0
        self._attempt = attempt
        self.note(notes)

    def note(self, notes: Notes, durable: bool = False) -> None:
        line = f"\n{to_json({'format': FORMAT, 'attempt': self._attempt, **notes})}".encode()
        self._size += len(line)
        write_all(self._file, line)
        if durable:
            os.fsync(self._file)


def read_notes(path: str, attempt: str) -> Notes:
    notes: Any = {}
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        for line in file:
            with contextlib.suppress(ValueError):  # A power cut can leave half a line.
                entry = json.loads(line)
                if entry["attempt"] == attempt:
                    notes.update(entry)
    found: Notes = notes
    return found
