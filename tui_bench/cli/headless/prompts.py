"""A login's questions on the terminal, and news of the link on stderr."""

import contextlib
import os
import sys
import threading
from typing import TYPE_CHECKING

from tui_bench.hosts.access import CONNECTED, LinkState, Prompter

if TYPE_CHECKING:
    from tui_bench.cli.headless.printer import Printer


class TerminalPrompter(Prompter):
    def __init__(self, printer: "Printer | None" = None) -> None:
        """It shares the terminal with the printer, if there is one."""
        self._printer = printer
        self._lock = printer.lock if printer else threading.RLock()  # Hosts' threads take turns to write.

    def can_ask(self) -> bool:
        """A pipe may take the output, but someone must be at the keys."""
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False

    def confirm(self, host: str, question: str) -> bool:
        return (self._ask(f"{question} (yes/no) ", echo=True) or "").strip().lower() in ("y", "yes")

    def secret(self, host: str, question: str) -> str | None:
        return self._ask(question, echo=False)

    def notice(self, host: str, text: str) -> None:
        self._tell(f"{host}: {text}")

    def link_changed(self, link: LinkState) -> None:
        why = "" if link.state == CONNECTED else f" ({link.reason.rstrip('.')}). Its jobs go on."
        with self._lock:
            self._tell(f"{link.host}: {link.state}{why}")
            if self._printer:
                self._printer.link_changed(link)

    def _tell(self, line: str) -> None:
        from tui_bench.results.formatting.text import printable

        with self._lock:
            self._make_room()
            print(printable(line), file=sys.stderr, flush=True)

    def _make_room(self) -> None:
        if self._printer:
            self._printer.clear()

    def _ask(self, question: str, echo: bool) -> str | None:
        import atexit
        import termios

        from tui_bench.core.text import plain

        with self._lock, open("/dev/tty", "r+b", buffering=0) as terminal:
            self._make_room()
            usual, asking = termios.tcgetattr(0), termios.tcgetattr(0)

            def restore() -> None:
                with contextlib.suppress(termios.error):
                    termios.tcsetattr(0, termios.TCSANOW, usual)

            atexit.register(restore)  # Ctrl-C ends the main thread, which this may not be.
            asking[3] &= ~0 if echo else ~termios.ECHO
            termios.tcsetattr(0, termios.TCSAFLUSH, asking)
            terminal.write(plain(question).encode(errors="replace"))
            line = terminal.readline()
            restore()
            terminal.write(b"" if echo and line else b"\n")
        return os.fsdecode(line).rstrip("\n") if line else None
