"""A command with a real controlling terminal, for a login's questions."""

import fcntl
import os
import select
import termios


class Terminal:
    def __init__(self, bench, *args):
        self._master, slave = os.openpty()
        self.process = bench.start(
            *args,
            stdin=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self._slave = slave  # Held open, so that what was shown can be read after the command ends.
        self.shown = ""

    def answer(self, prompt, line):
        start = len(self.shown)
        while prompt not in self.shown[start:]:
            assert self._read(60), f"{prompt!r} was never asked: {self.shown}"
        os.write(self._master, f"{line}\n".encode())

    def finish(self):
        """The exit code and stderr."""
        _, said = self.process.communicate(timeout=60)
        while self._read(0):
            pass
        os.close(self._master)
        os.close(self._slave)
        return self.process.returncode, said

    def _read(self, seconds):
        is_ready = select.select([self._master], [], [], seconds)[0]
        self.shown += os.read(self._master, 4096).decode() if is_ready else ""
        return is_ready
