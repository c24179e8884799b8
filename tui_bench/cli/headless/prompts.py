"""A login's questions on the terminal, and news of the link on stderr."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable

from tui_bench.hosts.access import CONNECTED, LinkState, Prompter, access


class TerminalPrompter(Prompter):
    def __init__(self) -> None:
        self.show: Callable[[str], None] = lambda line: print(line, file=sys.stderr, flush=True)
        self.screen = threading.RLock()  # Hosts log in side by side, and take turns to ask.
        self.clear: Callable[[], None] = lambda: None  # takes away what is drawn below the cursor's line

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
        self._tell(f"{link.host}: {link.state}{why}")

    def _tell(self, line: str) -> None:
        from tui_bench.results.text import printable

        with self.screen:
            self.show(printable(line))

    def _ask(self, question: str, echo: bool) -> str | None:
        import atexit
        import termios

        from tui_bench.agent.text import plain

        with self.screen, open("/dev/tty", "r+b", buffering=0) as terminal:
            self.clear()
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


terminal = TerminalPrompter()


def use_terminal() -> None:
    access.prompter, access.on_link = terminal, terminal.link_changed
