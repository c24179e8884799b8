"""The shipped profiles that replace no script, end to end with the real tools."""

import importlib.util
import subprocess

import pytest

from tests.support.parts import missing, need
from tests.workflows.reading import figures, states


def test_quickstart_prints_short_lines_and_then_keeps_everything(local, run):
    shown = local("--profile", "quickstart", "--set", "level=1").stdout
    assert "{" not in shown
    jobs = run("quickstart", level=1)
    assert states(jobs) == ["kept"] * 7
    assert figures(jobs["compress[codec=lzma,level=1]"])["ratio"] > 2
    assert figures(jobs["decompress[codec=bz2,level=1]"])["decompress"] > 0


def test_llama_cpu(run, tiny_model):
    jobs = run("llama-cpu", "--sweep", "quant=F16,Q2_K", model="tiny")
    whole, small = (figures(jobs[f"quantize[quant={quant}]"])["size"] for quant in ("F16", "Q2_K"))
    assert small < whole / 2
    assert [m["labels"]["test"] for m in jobs["bench[quant=Q2_K]"]["metrics"] if m["name"] == "avg_ts"] == [
        "pp64",
        "tg16",
    ]
    assert figures(jobs["perplexity[quant=Q2_K]"])["chunks"] == 3


def test_iree_cpu(run):
    if not importlib.util.find_spec("iree"):
        missing("the `iree` extra")
    jobs = run("iree-cpu", seq=128, repetitions=2)
    for phase in ("prefill", "decode"):
        found = figures(jobs[f"bench[seq=128,phase={phase}]"])
        assert found["repetitions"] == 2
        assert found["real_time"] > 0


def test_serve_sweep_starts_one_llama_server_for_each_setting(local, run, model):
    local.write("server", f'#!/bin/sh\necho "$*" >> starts\nexec {need("llama-server")} "$@"').chmod(0o755)
    sizes = {"n_prompt": 16, "n_gen": 16, "rounds": 2, "flags": "-t,1"}
    jobs = run("serve-sweep", "--sweep", "clients=1,2", model=model, server="./server", **sizes)
    assert [line.partition("-np ")[2][0] for line in local.lines("starts")] == ["1", "4"]
    samples = [len(m["samples"]) for job in jobs.values() for m in job["metrics"] if m["name"] == "ttft"]
    assert samples == [2, 4, 2, 4]


def git(local, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output([need("git"), *identity, *args], cwd=local.work, text=True)


@pytest.fixture
def commit(local):
    """Commits a program that prints this C expression, in a repository that p.toml measures."""
    git(local, "init", "-q")
    local.profile("""
        extends = "compare-commits"
        vars = { build = "gcc bench.c -o bench", bench = "./bench", repeats = 2 }
        steps.bench.metrics.steps = { regex = 'steps (\\d+)' }
    """)

    def commit_program(steps):
        local.write("bench.c", f'#include <stdio.h>\nint main() {{ printf("steps %d", {steps}); }}')
        git(local, "add", "bench.c")
        git(local, "commit", "-m", f"Take {steps} steps")

    return commit_program


def test_compare_commits_follows_refs_and_leaves_the_checkout_alone(local, run, commit):
    commit(1)
    commit(2)
    local.write("bench.c", "unfinished")

    def measured():
        jobs = run("p")
        return [
            (job["state"], figures(job)["steps"])
            for job in map(jobs.get, ["bench[ref=HEAD~1]", "bench[ref=HEAD]"])
        ]

    assert measured() == [("done", 1), ("done", 2)]
    assert measured() == [("kept", 1), ("kept", 2)]
    assert local.read("bench.c") == "unfinished"
    commit(3)
    assert measured() == [("done", 2), ("done", 3)]
    run("p", "clean")
    assert len(git(local, "worktree", "list").splitlines()) == 1


def test_compare_commits_never_times_what_other_flags_built(run, commit):
    commit("STEPS")
    builds = ",".join(f"test -e bench || gcc bench.c -o bench -DSTEPS={steps}" for steps in (1, 2))
    jobs = run("p", "--sweep", f"build={builds}", ref="HEAD").values()
    found = {job["params"]["build"][-1]: figures(job)["steps"] for job in jobs if job["step"] == "bench"}
    assert found == {"1": 1, "2": 2}
