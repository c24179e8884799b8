"""The TUI on a real pseudo-terminal of 200x60: first frame, key-to-paint, memory and idle CPU.

A paint is over when the terminal has received the text that the key brings into view.
"""

import argparse
import contextlib
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
from timing import TUI_BENCH, print_table

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Launch")
Empty().run()
"""
LINE = "step 1234 loss 0.123456 lr 3.0e-04 tokens/s 123456 memory 12345 MiB"
QUIET = "echo ready; sleep 3600"
FLOOD = f"""awk 'BEGIN {{ while (1) print "{LINE}", n++ }}'"""


class Terminal:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
        env = {name: value for name, value in environment(folder).items() if name not in ("COLUMNS", "LINES")}
        self._since = time.perf_counter()
        self.process = psutil.Popen(command, cwd=folder, env=env, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)

    def seconds_until(self, text: str, keys: str = "") -> float:
        """From the keys, or else from the start."""
        if keys:
            self._since = time.perf_counter()
            os.write(self._master, keys.encode())
        received = b""
        while text.encode() not in received:
            if time.perf_counter() - self._since > 120:
                raise TimeoutError(f"{text!r} never appeared")
            received = received[-200:] + self._read(1)
        return time.perf_counter() - self._since

    def rest(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def _read(self, seconds: float) -> bytes:
        return os.read(self._master, 1 << 16) if select.select([self._master], [], [], seconds)[0] else b""


def environment(folder: Path) -> dict[str, str]:
    terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LC_ALL": "C.UTF-8"}
    return {**os.environ, **terminal, "TUI_BENCH_HOME": str(folder / "state")}


def tui_bench(folder: Path, *words: str) -> None:
    subprocess.run([TUI_BENCH, *words], cwd=folder, env=environment(folder), check=True, capture_output=True)


@contextlib.contextmanager
def queue(jobs: int, log_bytes: int, then: str) -> Iterator[Path]:
    """The first job prints so many bytes and goes on to `then`. The others wait behind it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        script = f"yes '{LINE}' | head -c {log_bytes} || true\ntouch printed\n{then}"
        (folder / "p.toml").write_text(
            f"matrix.i = '{{{{ range({jobs - 1}) }}}}'\nsteps.first.run = '''{script}\n'''\n"
            "steps.later.run = 'true {{ i }}'"
        )
        tui_bench(folder, "--profile", "p", "--detach")
        try:
            while not (folder / "printed").exists():
                time.sleep(0.05)
            yield folder
        finally:
            tui_bench(folder, "cancel", "--all")


@contextlib.contextmanager
def watching(folder: Path) -> Iterator[Terminal]:
    with contextlib.closing(Terminal([TUI_BENCH], folder)) as terminal:
        terminal.seconds_until("first")
        terminal.rest(1.5)
        yield terminal


def first_frame(rounds: int) -> None:
    seconds: dict[str, list[float]] = {
        "tui-bench": [],
        "empty Textual app": [],
        "tui-bench, with its jobs": [],
    }
    with queue(10, 0, QUIET) as folder:
        for _ in range(rounds):
            with contextlib.closing(Terminal([sys.executable, "-c", EMPTY_APP], folder)) as terminal:
                seconds["empty Textual app"].append(terminal.seconds_until("Launch"))
            for name, text in (("tui-bench", "Launch"), ("tui-bench, with its jobs", "later")):
                with contextlib.closing(Terminal([TUI_BENCH], folder)) as terminal:
                    seconds[name].append(terminal.seconds_until(text))
    print_table("First frame", seconds)


def key_to_paint(rounds: int, jobs: int, log_bytes: int) -> None:
    """The cursor leaves the running job and comes back, which also swaps the log."""
    loaded = f"{jobs:,} jobs, {log_bytes / 1e9:g} GB of log, a flood"
    seconds: dict[str, list[float]] = {loaded: [], "10 quiet jobs": []}
    for name, load in zip(seconds, ((jobs, log_bytes, FLOOD), (10, 0, QUIET)), strict=True):
        with queue(*load) as folder, watching(folder) as terminal:
            for turn in range(4 * rounds):
                for key, title in (("j", "Log · later[i=0]"), ("k", "Log · first")):
                    seconds[name].append(terminal.seconds_until(title, key))
                    terminal.rest(
                        0.1 + turn % 7 * 0.03
                    )  # Uneven, so as not to fall in step with the updates.
    print_table("Key to paint", seconds, ours=loaded)
    slow = [statistics.quantiles(times, n=20)[-1] for times in seconds.values()]
    print(f"\n95th percentiles: {slow[0]:.3f} and {slow[1]:.3f} s, {slow[0] / slow[1]:.2f}×")


def memory(log_bytes: int) -> None:
    print("\nMemory after going to both ends of the log and searching all of it\n\n| log | MiB |\n|---|---:|")
    for size in (10_000_000, log_bytes):
        with queue(10, size, QUIET) as folder, watching(folder) as terminal:
            terminal.seconds_until("0%", "\tg")
            terminal.seconds_until("ready", "G")
            terminal.seconds_until("does not hold", "/absent\r")
            print(f"| {size / 1e6:,.0f} MB | {terminal.process.memory_info().rss / 2**20:.1f} |")


def idle(seconds: float) -> None:
    print(f"\nCPU over {seconds:g} s\n\n| queue | % of a core |\n|---|---:|")
    for name, then in (("all finished", "true"), ("one quiet job running", QUIET)):
        with queue(10, 0, then) as folder, watching(folder) as terminal:
            before = sum(terminal.process.cpu_times()[:2])
            terminal.rest(seconds)
            print(f"| {name} | {100 * (sum(terminal.process.cpu_times()[:2]) - before) / seconds:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--log-bytes", type=int, default=10**9)
    parser.add_argument("--only", choices=["frame", "keys", "memory", "idle"])
    options = parser.parse_args()
    if options.only in (None, "frame"):
        first_frame(options.rounds)
    if options.only in (None, "keys"):
        key_to_paint(options.rounds, options.jobs, options.log_bytes)
    if options.only in (None, "memory"):
        memory(options.log_bytes)
    if options.only in (None, "idle"):
        idle(2 * options.rounds)


if __name__ == "__main__":
    main()
