"""What the benchmarks share: timing commands side by side, and printing ratios."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

TUI_BENCH = str(Path(sys.executable).with_name("tui-bench"))

# Python tools are timed as installed, with their bytecode cached and their output buffered.
for _name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
    os.environ.pop(_name, None)


def tool(name: str) -> str | None:
    return shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def wall_seconds(command: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> float:
    """Output goes to a file, so that no terminal is measured."""
    with open(cwd / "output.txt", "wb") as output:
        started = time.perf_counter()
        subprocess.run(
            command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=output, stderr=output, check=True
        )
        return time.perf_counter() - started


def processes_of(home: Path) -> list[psutil.Process]:
    """The agent and the keepers that run from this state folder."""
    everything = psutil.process_iter(["cmdline"])
    return [p for p in everything if any(word.startswith(f"{home}/") for word in p.info["cmdline"] or ())]


def end_agent(home: Path) -> None:
    """Sooner than it would leave by itself."""
    while running := processes_of(home):
        for process in running:
            with contextlib.suppress(psutil.Error):
                process.terminate()
        time.sleep(0.05)


def side_by_side(rounds: int, ways: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """In turns, after a round that warms the caches."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds + 1):
        for name, way in ways.items():
            seconds[name].append(way())
    return {name: times[1:] for name, times in seconds.items()}


def print_table(title: str, seconds: Mapping[str, Sequence[float]], ours: str = "tui-bench") -> None:
    """Medians, and how many times as long `ours` takes."""
    print(f"\n{title}\n\n| | seconds | range | {ours} takes |\n|---|---:|---:|---:|")
    for name, times in seconds.items():
        ratio = statistics.median(seconds[ours]) / statistics.median(times)
        print(
            f"| {name} | {statistics.median(times):.4g} | {min(times):.4g}–{max(times):.4g} | {ratio:.2f}× |"
        )
