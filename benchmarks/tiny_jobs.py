"""2,000 jobs of `echo N > out/N.txt`, two at a time: a first run, then one with nothing to do.

Every round gives each tool an empty folder, and tui-bench an empty state folder and no running agent.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from timing import TUI_BENCH, print_table, tool, wall_seconds

from tui_bench.agent.state_folder import StateFolder


class Contender(NamedTuple):
    files: dict[str, str]
    command: list[str]


def tui_bench(count: int) -> Contender:
    profile = f"""
        [matrix]
        i = "{{{{ range({count}) }}}}"
        [steps.echo]
        run = "echo {{{{ i }}}} > out/{{{{ i }}}}.txt"
        outputs = ["out/{{{{ i }}}}.txt"]
    """
    return Contender({"tiny.toml": profile}, [TUI_BENCH, "--profile", "tiny", "--jobs", "2"])


def ninja(count: int) -> Contender:
    builds = "".join(f"build out/{i}.txt: echo\n  i = {i}\n" for i in range(count))
    return Contender({"build.ninja": f"rule echo\n  command = echo $i > $out\n{builds}"}, ["ninja", "-j2"])


def parallel(count: int) -> Contender:
    options = ["--will-cite", "-j2", "--joblog", "log", "--resume", "-a", "numbers"]
    return Contender(
        {"numbers": "".join(f"{i}\n" for i in range(count))}, ["parallel", *options, "echo {} > out/{}.txt"]
    )


def doit(count: int) -> Contender:
    tasks = (
        f"def task_echo():\n    for i in range({count}):\n"
        "        yield dict(name=str(i), actions=[f'echo {i} > out/{i}.txt'], targets=[f'out/{i}.txt'],\n"
        "                   uptodate=[True])\n"
    )
    return Contender({"dodo.py": tasks}, ["doit", "-n", "2"])


CONTENDERS: dict[str, Callable[[int], Contender]] = {
    "tui-bench": tui_bench,
    "ninja": ninja,
    "parallel": parallel,
    "doit": doit,
}


def both_runs(contender: Contender, folder: Path, count: int) -> tuple[float, float]:
    (folder / "out").mkdir(parents=True)
    for name, text in contender.files.items():
        (folder / name).write_text(text)
    program = tool(contender.command[0]) or exit(f"{contender.command[0]} is not installed")
    command, env = [program, *contender.command[1:]], {"TUI_BENCH_HOME": str(folder / "state")}
    first = wall_seconds(command, folder, env)
    written = [(folder / "out" / f"{i}.txt").stat().st_mtime_ns for i in range(count)]
    wait_for_agent_to_leave(folder / "state")
    second = wall_seconds(command, folder, env)
    wait_for_agent_to_leave(folder / "state")
    if written != [(folder / "out" / f"{i}.txt").stat().st_mtime_ns for i in range(count)]:
        exit(f"{program} ran a job twice")
    return first, second


def wait_for_agent_to_leave(home: Path) -> None:
    import fcntl

    if home.exists():
        with open(StateFolder.create(str(home)).lock) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", default=list(CONTENDERS)[1:], choices=list(CONTENDERS)[1:])
    args = parser.parse_args()
    first, second = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for round_number in range(args.rounds):  # Interleaved, so that drift favours nobody.
            for name in ("tui-bench", *args.peers):
                folder = Path(scratch, f"{name}-{round_number}")
                times = both_runs(CONTENDERS[name](args.jobs), folder, args.jobs)
                first[name].append(times[0])
                second[name].append(times[1])
    print_table(f"{args.jobs:,} tiny jobs, two at a time", first)
    print_table("The same, with nothing to do", second)


if __name__ == "__main__":
    main()
