"""What watching a job costs while NVML is sampled ten times a second: the real driver, else a stand-in."""

import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from timing import TUI_BENCH, end_agent, print_table, processes_of, side_by_side, wall_seconds

CHECKOUT = Path(__file__).resolve().parents[1]
HAS_DRIVER = Path("/dev/nvidiactl").exists()
WATCHED_SECONDS = 30
BUSY = "import time; t = time.perf_counter(); sum(range(10**8)); print(time.perf_counter() - t)"


def share_of_a_core(folder: Path, env: dict[str, str]) -> None:
    allocate = [sys.executable, str(CHECKOUT / "tests/support/gpus/allocate.py"), "1024"]
    job = [*(allocate if HAS_DRIVER else ["use-gpu", "--seconds"]), str(WATCHED_SECONDS + 10)]
    wall_seconds([TUI_BENCH, "add", "--gpus", "1", "--", *job], folder, env)
    time.sleep(8)  # Start-up is not the steady cost.
    watchers = processes_of(folder / "state")

    def cpu_seconds() -> float:
        tasks = (task for process in watchers for task in Path(f"/proc/{process.pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    before = cpu_seconds()
    time.sleep(WATCHED_SECONDS)
    print(f"Agent, keeper and sampler together: {(cpu_seconds() - before) / WATCHED_SECONDS:.2%} of one core")
    wall_seconds([TUI_BENCH, "wait"], folder, env)


def busy_job(folder: Path, env: dict[str, str]) -> None:
    def printed(command: list[str]) -> float:
        wall_seconds(command, folder, env)
        return float(json.loads((folder / "output.txt").read_text()))

    def watched() -> float:
        wall_seconds([TUI_BENCH, "add", "--gpus", "1", "--", sys.executable, "-c", BUSY], folder, env)
        return printed([TUI_BENCH, "logs", "--follow"])

    ways = {"tui-bench": watched, "bare": lambda: printed([sys.executable, "-c", BUSY])}
    print_table("A CPU-bound job, by its own clock", side_by_side(9, ways))


def main() -> None:
    sys.path.insert(0, str(CHECKOUT))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {"TUI_BENCH_HOME": str(folder / "state"), "TUI_BENCH_LEASES": str(folder / "leases")}
        if not HAS_DRIVER:
            env.update(import_module("tests.support.gpus.nvidia").Nvidia.build(folder / "nvidia").env)
        share_of_a_core(folder, env)
        busy_job(folder, env)
        end_agent(folder / "state")


if __name__ == "__main__":
    main()
