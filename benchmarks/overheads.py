"""What tui-bench adds: to a short command's recorded time, to a huge log, and to asking for the status."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import TUI_BENCH, end_agent, print_table, processes_of, side_by_side, wall_seconds


def reported_job(folder: Path, env: dict[str, str]) -> Any:
    wall_seconds([TUI_BENCH, "report", "--output", "ours.json"], folder, env)
    return json.loads((folder / "ours.json").read_text())["jobs"][0]


def recorded_time(folder: Path, env: dict[str, str]) -> None:
    (folder / "nap.toml").write_text("[steps.nap]\nrun = 'sleep 0.05'\nrepeat = 20")

    def ours() -> float:
        wall_seconds([TUI_BENCH, "--profile", "nap", "--quiet"], folder, env)
        return float(statistics.median(reported_job(folder, env)["metrics"][0]["samples"]))

    def hyperfine() -> float:
        wall_seconds(["hyperfine", "-N", "--runs", "20", "--export-json", "its.json", "sleep 0.05"], folder)
        return float(json.loads((folder / "its.json").read_text())["results"][0]["median"])

    print_table(
        "The time recorded for `sleep 0.05`", side_by_side(5, {"tui-bench": ours, "hyperfine -N": hyperfine})
    )


def huge_log(folder: Path, env: dict[str, str]) -> None:
    flood = "head -c 1G < <(yes 'a line of a log that is about as long as the lines of most logs are')"
    (folder / "flood.toml").write_text(f'[steps.flood]\nrun = "{flood}"')
    peaks = []
    added = []

    def ours() -> float:
        seconds = wall_seconds([TUI_BENCH, "--profile", "flood", "--quiet"], folder, env)
        peaks.append(max(p.memory_info().rss for p in processes_of(folder / "state")) / 1e6)
        added.append(seconds - reported_job(folder, env)["seconds"])
        for log in folder.glob("state/*/logs/*/*.log"):
            log.unlink()
        return seconds

    def redirected() -> float:
        seconds = wall_seconds(["bash", "-c", f"{flood} > file"], folder)
        (folder / "file").unlink()
        return seconds

    print_table("A job that prints 1 GiB", side_by_side(5, {"tui-bench": ours, "> file": redirected}))
    print(f"\nThe larger of agent and keeper held {max(peaks):.0f} MB.")
    print(f"Of tui-bench's time, {statistics.median(added):.2f} s was before and after the job.")


def status(folder: Path, env: dict[str, str]) -> None:
    wall_seconds([TUI_BENCH, "add", "sleep 600"], folder, env)
    ways = {
        "tui-bench": lambda: wall_seconds([TUI_BENCH, "status"], folder, env),
        "python -c pass": lambda: wall_seconds([sys.executable, "-c", "pass"], folder),
    }
    try:
        print_table("`status` with a live agent", side_by_side(30, ways))
    finally:
        wall_seconds([TUI_BENCH, "cancel", "--all"], folder, env)


def measure() -> None:
    for each in (recorded_time, huge_log, status):
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["sync"], check=True)
            each(Path(scratch), {"TUI_BENCH_HOME": f"{scratch}/state"})
            end_agent(Path(scratch, "state"))


if __name__ == "__main__":
    measure()
