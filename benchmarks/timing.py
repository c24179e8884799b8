"""What the benchmarks share: timing commands side by side, and printing ratios."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

TUI_BENCH = str(Path(sys.executable).with_name("tui-bench"))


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


def print_table(title: str, seconds: Mapping[str, Sequence[float]], ours: str = "tui-bench") -> None:
    """Medians, and how many times as long `ours` takes."""
    print(f"\n{title}\n\n| | seconds | range | {ours} takes |\n|---|---:|---:|---:|")
    for name, times in seconds.items():
        ratio = statistics.median(seconds[ours]) / statistics.median(times)
        print(
            f"| {name} | {statistics.median(times):.3f} | {min(times):.3f}–{max(times):.3f} | {ratio:.2f}× |"
        )
