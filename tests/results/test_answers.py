"""`report`, `compare` and `gc`, through the real command."""

import csv
import json
import os
import re

from tests.support.bench import eventually
from tests.support.gpus.nvidia import Nvidia

SWEEP = r"""
    [vars]
    cost = 100
    times = 4
    [env]
    DECLARED = "in the open"
    [probes]
    tool = "echo 1.2"
    [matrix]
    size = [1, 2]
    mode = ["plain", "<b>"]
    [steps.bench]
    run = '''
        echo . >> ran
        printf 'took %d.%03d' $(( {{ cost * size }} + ${HANDICAP-0} )) $(wc -l < ran) # {{ mode }} {{ tool }}
    '''
    metrics.time = { regex = 'took (\S+)', unit = "ms", better = "lower" }
    repeat = "{{ times }}"
"""


def run_id(bench, *args, **options):
    return next(iter(bench.run(*args, **options).values()))["run"]


def verdicts(found):
    return {row["verdict"] for row in found["rows"]}


def test_a_report_is_shaped_and_exported_with_provenance_and_no_secret(local):
    local.profile(SWEEP)
    first = run_id(local, env={"API_TOKEN": "hunter2"})
    local.run("--set", "cost=300", env={"API_TOKEN": "hunter2"})

    def rows(*args):
        return list(csv.reader(local("report", "--format", "csv", *args).stdout.splitlines()))

    shaped = rows("--profile", "p", "--columns", "time", "--where", "mode=plain", "--sort", "-time")
    assert [(row[0], int(float(row[2]))) for row in shaped[1:]] == [("2", 600), ("1", 300)]
    pivoted = rows(first, "--columns", "time", "--pivot", "size")
    assert [int(float(cell)) for cell in pivoted[1][1::2][:2]] == [100, 200]
    for suffix in ("json", "md", "html"):
        local("report", "--profile", "p", "--output", f"out.{suffix}", env={"API_TOKEN": "hunter2"})
        assert "hunter2" not in local.read(f"out.{suffix}")
        assert os.uname().release in local.read(f"out.{suffix}").replace("\\", "")
    job = json.loads(local.read("out.json"))["jobs"][0]
    assert (job["env"], job["provenance"]["probes"]) == ({"DECLARED": "in the open"}, {"tool": "1.2"})
    assert local("report", "--profile", "p", "--json", "--output", "-").stdout == local.read("out.json")
    assert "different formats" in local("report", "--json", "--format", "csv", code=2).stderr
    assert "Columns: size, mode" in local("report", "--sort", "nothing", code=2).stderr


def test_the_page_of_a_gpu_run_has_a_trace_for_each_job(local, tmp_path):
    local.set_host_env(Nvidia.build(tmp_path / "nvidia", 2).env)
    local.profile("""
        jobs = 2
        matrix.mib = [1000, 3000]
        steps.job = { run = "use-gpu --mib {{ mib }} --seconds 2", gpus = 1 }
    """)
    local.run()
    jobs = local.json("report")["jobs"]
    assert [max(filter(None, job["series"]["vram_mib"])) for job in jobs] == [1000, 3000]
    assert jobs[0]["provenance"]["driver"] == "590.48.01"
    assert local("report", "--format", "html").stdout.count('class="area') == 2


def test_runs_and_reports_compare_and_a_regression_exits_1(local):
    local.profile(SWEEP)
    before = run_id(local)
    local("report", "--output", "before.json")
    after = run_id(local, "--set", "cost=120")
    found = local.json("compare", before, after)
    assert [round(row["ratio"], 2) for row in found["rows"]] == [1.2] * 4
    assert verdicts(found) == {"worse"}
    assert {difference["name"] for difference in found["differences"]} == {"command"}
    assert (
        "beyond 5%" in local("compare", "before.json", "--profile", "p", "--fail-over", "5%", code=1).stdout
    )
    local("compare", "before.json", after, "--fail-over", "30%")
    assert "Write it like 5%" in local("compare", "before.json", after, "--fail-over", "5", code=2).stderr
    across = local.json(
        "compare", "--profile", "p", "--across", "size", "--baseline", "2", "--metric", "time"
    )
    assert [(round(row["ratio"], 2), row["verdict"]) for row in across["rows"]] == [(0.5, "better")] * 2


def test_kept_jobs_are_no_second_measurement(local):
    local.profile(SWEEP)
    first, kept = run_id(local), run_id(local)
    found = local.json("compare", first, kept)
    assert (verdicts(found), found["rows"][0]["interval"]) == ({"unsure"}, None)
    assert "not measured again" in found["notes"][0]
    assert local.json("compare", first, run_id(local, "--set", "times=6"))["rows"][0]["counts"] == [4, 2]


def test_bad_input_to_compare_lists_what_there_is(local):
    local.profile(SWEEP)
    run = run_id(local, "--set", "times=1")
    whole = local("report", "--json").stdout
    local.write("cut.json", whole[:200])
    local.write("newer.json", whole.replace('"format": 1', '"format": 2'))
    local.write("other.json", whole.replace('"bench', '"other'))
    local.write("units.json", whole.replace('"ms"', '"tok/s"'))
    for args, message in [
        ((run, "cut.json"), "is cut off"),
        ((run, "newer.json"), "reads up to 1"),
        ((run, "other.json"), "no job in common.*bench.*other"),
        ((run, "units.json"), "different units: ms .* tok/s"),
        ((run, run, "--metric", "tps"), "They have: time"),
        ((run, "--across", "quant"), "size, mode"),
        ((run, "r000000"), f"neither a file nor a run.*{run}"),
        ((run,), "two run ids"),
    ]:
        assert re.search(message, local("compare", *args, code=2).stderr, re.DOTALL)


def test_hosts_are_an_axis(over_system_ssh):
    bench = over_system_ssh
    bench.set_host_env({"HANDICAP": 50})
    bench.host_flags, bench.plan_flags = ["--host", "local", "--host", "box"], []
    bench.profile(SWEEP)
    events = bench("--profile", "p", "--json", "--set", "size=1", "--set", "mode=plain").stdout.splitlines()
    runs = {event["host"]: event["run"] for event in map(json.loads, events) if event["event"] == "end"}
    for words in (["--profile", "p"], runs.values()):
        assert [job["provenance"]["host"] for job in bench.json("report", *words)["jobs"]] == ["local", "box"]
    for words in (["--profile", "p", "--across", "host"], [runs["local"], runs["box"]]):
        (row,) = bench.json("compare", *words)["rows"]
        assert (round(row["ratio"], 2), row["verdict"]) == (1.5, "worse")


def test_gc_frees_old_logs_and_spares_what_is_needed(local):
    profile = """
        [steps.job]
        run = "echo $RANDOM > out; echo speed 7 heat 9"
        outputs = ["out"]
        metrics.speed.regex = 'speed (\\d)'
    """
    local.profile(profile)
    old, new = run_id(local), run_id(local, "--force")
    output = local.read("out")

    def logs():
        return {path.parent.name for path in local.home.glob("*/logs/*/*.log")}

    assert "Nothing to free" in local("gc").stdout
    assert "Would free" in local("gc", "--older-than", "0", "--dry-run").stdout
    assert logs() == {old, new}
    assert local.json("gc", "--older-than", "0")["freed"]["logs"] == {"count": 1, "bytes": 15}
    assert logs() == {new}
    local.profile(profile + "metrics.heat.regex = 'heat (\\d)'")
    assert local.states() == {"job": "kept"}
    local("gc", "--older-than", "0", "--all")
    assert (logs(), local.read("out")) == (set(), output)
    assert local.json("report", old)["jobs"][0]["metrics"][0]["value"] == 7
    assert "30d" in local("gc", "--older-than", "soon", code=2).stderr


def test_gc_leaves_a_running_job_its_log_and_its_agent(local):
    local.profile('steps.job.run = "echo hello; touch began; sleep 300"')
    local("--profile", "p", "--detach")
    eventually((local.work / "began").exists)
    (used,) = local.home.glob("*/code/*")
    unused = used.with_name("0123456789abcdef")
    unused.mkdir()
    (unused / "link").symlink_to(local.work)
    for path in (used, unused):
        os.utime(path, (0, 0))
    assert local.json("gc", "--older-than", "0", "--all")["freed"]["agents"]["count"] == 1
    assert (used.exists(), unused.exists(), (local.work / "began").exists()) == (True, False, True)
    assert "hello" in local("logs").stdout
