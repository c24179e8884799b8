"""metal-prefill.toml against prefill_sweep.sh."""

import shutil

import pytest

from tests.support.parts import need
from tests.workflows.reading import figures, files_in, states


@pytest.mark.parametrize(
    ("env", "code", "calls"),
    [({}, 0, 12), ({"BENCH": "./llama-bench", "RESULTS_DIR": 'my "best" runs', "FAIL_ON": "Phi"}, 7, 5)],
)
def test_it_makes_the_scripts_calls_and_files(local, tools, run, env, code, calls):
    tools.install("llama-bench", folder=local.work / ("" if env else "build-ninja-arm64-metal-release/bin"))
    results = local.work / env.get("RESULTS_DIR", "prefill-bench-results")
    assert tools.script("prefill_sweep.sh", local.work / "sweep.sh", env=env) == code
    expected, files = tools.calls(), files_in(results)
    shutil.rmtree(results)
    run("metal-prefill", env=env, code=code)
    assert len(expected) == calls
    assert tools.calls() == expected
    # The script also leaves the failed run's cut-off file among the results.
    assert files_in(results) == {name: text for name, text in files.items() if text != "[\n"}


def test_the_real_llama_bench_runs_it_without_ubatch_over_batch(local, run, model):
    values = {"bench": need("llama-bench"), "model": model, "repetitions": 2, "prompt": 16, "batch": 16}
    jobs = run("metal-prefill", "--sweep", "ubatch=16,32", **values)
    assert [figures(job)["n_ubatch"] for job in jobs.values()] == [16]
    assert len(local.lines("prefill-bench-results/runs.csv")) == 2
    assert states(run("metal-prefill", ubatch=16, **values)) == ["kept"]
