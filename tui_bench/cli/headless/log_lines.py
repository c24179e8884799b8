"""A log on the host, as lines, in bounded memory whatever the job prints."""

import codecs
from collections.abc import Callable, Sequence

from tui_bench.hosts.host import Host, LogPiece

_FLOOD_BYTES = 1 << 16
_LONGEST_LINE = 1 << 16


class LogLines:
    """Lines come as they were written, control codes and all."""

    def __init__(self, host: Host, name: str, offset: int, skips_floods: bool) -> None:
        self.name = name
        self.offset = offset
        self.partial = ""  # the last line, until it ends
        self.skips_floods = skips_floods
        self.host = host
        self.ahead: LogPiece | None = None  # what `read` would ask for next
        self._size = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def next_range(self) -> tuple[str, int, int]:
        return self.name, self.offset, _FLOOD_BYTES if self.skips_floods else 1 << 22

    def read(self) -> list[str]:
        piece, self.ahead = self.ahead or self.host.read_log(*self.next_range), None
        lines = []
        if piece.size < self.offset:  # The job reopened its own output, which emptied the log.
            piece = self.host.read_log(self.name, 0)
        elif self.skips_floods and piece.size - self.offset > _FLOOD_BYTES:
            piece = self.host.read_log(self.name, -_FLOOD_BYTES // 16)
            if b"\n" in piece.data:
                lines = [f"… {piece.start - self.offset:,} bytes not shown"]
                piece = piece._replace(
                    start=piece.start + piece.data.index(b"\n") + 1, data=piece.data.split(b"\n", 1)[1]
                )
            self.partial = ""
        self.offset, self._size = piece.start + len(piece.data), piece.size
        *whole, rest = (self.partial + self._decoder.decode(piece.data)).split("\n")
        # Of a line that is redrawn, only the last state can still be seen.
        self.partial = rest[rest.rfind("\r", 0, len(rest.rstrip("\r"))) + 1 :]
        if len(self.partial) > _LONGEST_LINE:
            whole.append(self.partial)
            self.partial = ""
        return lines + whole

    def at_end_after(self, show: Callable[[list[str]], None]) -> bool:
        """Show the next lines of a log that is complete, and say whether they were its last."""
        lines = self.read()
        at_end = self.offset >= self._size
        show([*lines, self.partial] if at_end and self.partial else lines)
        return at_end


def read_ahead(logs: Sequence[LogLines]) -> None:
    """One round trip serves the next `read` of all these logs, which are on one host."""
    if len(logs) > 1:
        for log, piece in zip(logs, logs[0].host.read_logs([log.next_range for log in logs]), strict=True):
            log.ahead = piece
