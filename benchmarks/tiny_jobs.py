"""2,000 jobs of `echo N > out/N.txt`, two at a time: a first run, then one with nothing to do.

Every round gives each tool an empty folder. tui-bench has no agent running when either run starts, and a
state folder that has seen one other job, so that the agent's copy is in place. Peers that are not installed
are left out.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from timing import TUI_BENCH, end_agent, print_table, tool, wall_seconds


class Contender(NamedTuple):
    files: dict[str, str]
    command: list[str]
    resumes: bool = True


def tiny_profile(count: int) -> str:
    return f"""
        [matrix]
        i = "{{{{ range({count}) }}}}"
        [steps.echo]
        run = "echo {{{{ i }}}} > out/{{{{ i }}}}.txt"
        outputs = ["out/{{{{ i }}}}.txt"]
    """


def tui_bench(count: int) -> Contender:
    return Contender({"tiny.toml": tiny_profile(count)}, [TUI_BENCH, "--profile", "tiny", "--jobs", "2"])


def through_bash(count: int) -> Contender:
    """A command that is more than plain words cannot be started without a shell."""
    profile = tiny_profile(count).replace('.txt"\n', '.txt;"\n')
    return tui_bench(count)._replace(files={"tiny.toml": profile})


def bash(count: int) -> Contender:
    loop = f"for ((i = $1; i < {count}; i += 2)); do [ -e out/$i.txt ] || /bin/echo $i > out/$i.txt; done"
    return Contender({}, ["bash", "-c", f"half() {{ {loop}; }}; half 0 & half 1; wait"])


def ninja(count: int) -> Contender:
    builds = "".join(f"build out/{i}.txt: echo\n  i = {i}\n" for i in range(count))
    return Contender({"build.ninja": f"rule echo\n  command = echo $i > $out\n{builds}"}, ["ninja", "-j2"])


def parallel(count: int) -> Contender:
    options = ["--will-cite", "-j2", "--joblog", "log", "--resume", "-a", "numbers"]
    numbers = "".join(f"{i}\n" for i in range(count))
    return Contender({"numbers": numbers}, ["parallel", *options, "echo {} > out/{}.txt"])


def doit(count: int) -> Contender:
    tasks = (
        f"def task_echo():\n    for i in range({count}):\n"
        "        yield dict(name=str(i), actions=[f'echo {i} > out/{i}.txt'], targets=[f'out/{i}.txt'],\n"
        "                   uptodate=[True])\n"
    )
    return Contender({"dodo.py": tasks}, ["doit", "-n", "2"])


def snakemake(count: int) -> Contender:
    rules = (
        f"rule all:\n    input: expand('out/{{i}}.txt', i=range({count}))\n"
        "rule echo:\n    output: 'out/{i}.txt'\n    shell: 'echo {wildcards.i} > {output}'\n"
    )
    return Contender({"Snakefile": rules}, ["snakemake", "--cores", "2", "--scheduler", "greedy"])


def pueue(count: int) -> Contender:
    script = f"""
        export PUEUE_CONFIG_PATH=$PWD/pueue.yml
        printf 'shared:\\n  pueue_directory: %s\\n  runtime_directory: %s\\n' "$PWD/pueue" "$PWD" > pueue.yml
        pueued & until pueue parallel 2; do sleep 0.01; done
        for ((i = 0; i < {count}; i++)); do pueue add -- "echo $i > out/$i.txt"; done
        pueue wait --quiet; pueue shutdown; wait
    """
    return Contender({}, ["bash", "-c", script], resumes=False)


CONTENDERS: dict[str, Callable[[int], Contender]] = {
    "tui-bench": tui_bench,
    "tui-bench, through bash": through_bash,
    "bash": bash,
    "ninja": ninja,
    "parallel": parallel,
    "doit": doit,
    "snakemake": snakemake,
    "pueue": pueue,
}
_SLOW = ("snakemake", "pueue")  # They take minutes, so they run in the first round only.


def both_runs(contender: Contender, folder: Path, count: int) -> list[float]:
    (folder / "out").mkdir(parents=True)
    for name, text in contender.files.items():
        (folder / name).write_text(text)
    command = [tool(contender.command[0]) or "", *contender.command[1:]]
    env = {"TUI_BENCH_HOME": str(folder / "state")}
    if command[0] == TUI_BENCH:
        for words in (["add", "true"], ["wait"]):
            wall_seconds([TUI_BENCH, *words], folder, env)
        end_agent(folder / "state")
    seconds, written = [], []
    for _ in range(1 + contender.resumes):
        os.sync()  # Or one tool pays for writing back the last one's files.
        seconds.append(wall_seconds(command, folder, env))
        end_agent(folder / "state")
        written.append([(folder / "out" / f"{i}.txt").stat().st_mtime_ns for i in range(count)])
    if written[0] != written[-1]:
        sys.exit(f"{command[0]} ran a job twice")
    return seconds


def measure(count: int = 2000, rounds: int = 7, without: tuple[str, ...] = ()) -> None:
    names = [name for name in CONTENDERS if tool(name.split(",")[0]) and name not in without]
    tables: list[dict[str, list[float]]] = [defaultdict(list), defaultdict(list)]
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:  # Fills the caches of files and bytecode.
            both_runs(CONTENDERS[name](2), Path(scratch, name), 2)
        for number in range(rounds):  # In turns, so that drift favours nobody.
            for name in [name for name in names if not (number and name in _SLOW)]:
                times = both_runs(CONTENDERS[name](count), Path(scratch, f"{name}-{number}"), count)
                for table, seconds in zip(tables, times, strict=False):
                    table[name].append(seconds)
    print_table(f"{count:,} tiny jobs, two at a time", tables[0])
    print_table("The same, with nothing to do", tables[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--without", nargs="*", default=[], choices=list(CONTENDERS)[1:])
    args = parser.parse_args()
    measure(args.jobs, args.rounds, tuple(args.without))
