"""Steering the queue."""

import csv
import io

import pytest

from tests.support.bench import TUI_BENCH, alive, eventually

GATED = """
    jobs = 1
    [matrix]
    n = [1, 2, 3]
    [steps.job]
    run = '''
        echo start {{ n }}; echo {{ n }} >> ran; echo $$ > pid
        until [ -e go ]; do sleep 0.02; done; echo end
    '''
"""


def test_runs_share_one_queue_and_top_goes_first(bench):
    bench.profile(GATED)
    bench("--profile", "p", "--detach")
    bench.pid_in("pid")
    added = bench.json("add", "--", "sh", "-c", 'echo "$0" >> ran', "a  b")["run"]
    bench("top", "n=3")
    bench("top", added)
    assert [job["state"] for run in bench.json("status")["runs"] for job in run["jobs"]][1:] == ["queued"] * 3
    bench.write("go", "")
    bench("wait")
    assert bench.lines("ran") == ["1", "a  b", "3", "2"]


def test_pause_lets_the_running_job_finish_and_starts_no_other(bench):
    bench.profile(GATED)
    bench("--profile", "p", "--detach")
    bench.pid_in("pid")
    bench("pause")
    bench.write("go", "")
    bench("wait", "n=1")
    bench.kill_agent()
    assert bench.json("status")["paused"]
    assert bench.lines("ran") == ["1"]
    bench("resume")
    bench("wait")
    assert bench.lines("ran") == ["1", "2", "3"]


def test_cancel_then_retry(bench):
    bench.profile(GATED + "[steps.next]\nneeds = 'job'\nrun = 'true'")
    bench("--profile", "p", "--detach")
    pid = bench.pid_in("pid")
    bench("cancel", "job[n=1]", "job[n=3]")
    assert not alive(pid)
    bench.write("go", "")
    bench("wait")
    states = [job["state"] for job in bench.jobs().values()]
    assert states == ["cancelled", "blocked", "done", "done", "cancelled", "blocked"]
    assert "Queued 2 jobs" in bench("retry", "next[n=3]").stdout
    bench("wait")
    assert bench.lines("ran") == ["1", "2", "3"]
    assert bench.jobs()["next[n=3]"]["state"] == "done"


def test_logs_follow_a_run_to_its_end(bench):
    bench.profile(GATED)
    bench("--profile", "p", "--detach")
    follower = bench.start("logs", "-f")
    assert [follower.stdout.readline(), follower.stdout.readline()] == ["==> job[n=1] <==\n", "start 1\n"]
    bench.write("go", "")
    rest = follower.stdout.read()
    assert rest == "end\n\n==> job[n=2] <==\nstart 2\nend\n\n==> job[n=3] <==\nstart 3\nend\n"
    assert bench("logs", "n=2", "--tail", "1").stdout == "end\n"


def test_wait_exits_as_the_job_did(bench):
    bench("add", "--", "echo why | cat; exit 9")
    assert "| why" in bench("wait", code=9).stdout


def test_status_shows_progress_that_the_tool_prints(local):
    local("add", "--", "echo '[3/4] Building C object a.o'; sleep 300")
    job = eventually(lambda: (job := local.jobs()["add"])["progress"] and job)
    assert job["progress"]["fraction"] == 0.75
    assert "75%" in local("status").stdout


def test_a_mistyped_choice_suggests_the_nearest(local):
    local.profile("[steps.compile]\nrun = 'true'")
    local.run()
    for command in ("logs", "cancel", "retry", "top", "wait", "status", "report"):
        assert "Did you mean 'compile'?" in local(command, "compiel", code=2).stderr


def test_a_report_has_each_jobs_latest_result(bench):
    bench.profile("""
        [matrix]
        n = [1, 2]
        [steps.job]
        run = "echo $(( {{ n }} * $(cat factor) ))"
        metrics.value.regex = '\\d+'
    """)
    bench.write("factor", "10")
    bench.run()
    bench.write("factor", "100")
    bench.run("--set", "n=2", "--force")
    report = bench.json("report", "--profile", "p")
    assert report["format"] == 1
    assert [(job["id"], job["metrics"][0]["value"]) for job in report["jobs"]] == [
        ("job[n=1]", 10),
        ("job[n=2]", 200),
    ]
    rows = list(csv.DictReader(io.StringIO(bench("report", "--profile", "p", "--format", "csv").stdout)))
    assert [(row["n"], float(row["value"])) for row in rows] == [("1", 10), ("2", 200)]


def test_retry_does_not_reach_back_into_a_run_that_a_newer_one_has_mended(local):
    for command, code in (("false", 1), ("echo new", 0)):
        local.profile(f"[steps.job]\nrun = '{command}'\nstdout = 'out'")
        local.run(code=code)
    assert "none of those jobs failed" in local("retry", "--state", "failed").stdout


def test_a_job_cannot_wait_behind_itself(local):
    local.profile("[steps.job]\nrun = 'true'")
    local("add", "--", TUI_BENCH, "--profile", "p")
    assert "TUI_BENCH_HOME" in local("wait", code=2).stdout


@pytest.mark.parametrize("args", [("--", ""), ("--name", "", "true"), ("--workdir", "typo", "true")])
def test_add_refuses_what_is_surely_a_slip(local, args):
    local("add", *args, code=2)
    assert local.json("status")["runs"] == []


@pytest.mark.parametrize("how", ["top", "side by side", "retry"])
def test_a_job_never_runs_on_another_runs_build(local, how):
    local.profile("""
        vars.v = 1
        steps.build = { run = "echo {{ v }} > bin", outputs = "bin", stdout = "build{{ v }}.log" }
        steps.first = { run = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done", needs = "build" }
        steps.bench = { run = "sleep 0.2; cat bin", needs = "first", stdout = "r{{ v }}.txt" }
    """)
    flags = ("--profile", "p", "-dq", "--jobs", "2" if how == "side by side" else "1")
    one = local(*flags).stdout.strip()
    local.pid_in("pid")
    other = local(*flags, "--set", "v=2").stdout.strip()
    if how == "top":
        local("top", other)
    local.write("go", "")
    local("wait")
    if how == "retry":
        local("retry", one, "bench")
        local("wait", one)
    assert (local.read("r1.txt"), local.read("r2.txt")) == ("1\n", "2\n")


def test_attaching_notices_an_input_that_was_edited_meanwhile(local):
    local.profile("""
        steps.a = { run = "cat src", inputs = "src", stdout = "a.txt" }
        steps.b.run = "cat src; echo $$ > pid; until [ -e go ]; do sleep 0.02; done"
        steps.b.inputs = "src"
        steps.b.stdout = "b.txt"
    """)
    local.write("src", "old")
    local("--profile", "p", "--detach")
    local.pid_in("pid")
    local.write("src", "new")
    assert "already queued" in local("--profile", "p", "--detach").stdout
    local.write("go", "")
    local("wait")
    assert (local.read("a.txt"), local.read("b.txt")) == ("new", "new")


def test_cancel_ends_a_cooldown_which_status_shows(local):
    local.profile("steps.job = { run = 'true', repeat = 3, cooldown = '1h' }")
    local("--profile", "p", "--detach")
    eventually(lambda: "cooldown keeps its slot" in local("status").stdout)
    local("cancel", "--all")
    local("add", "true")
    local("wait")


def test_a_gatherer_runs_again_if_a_member_is_retried_while_it_runs(local):
    local.profile("""
        steps.a.run = "[ -e pid ]"
        steps.g.gather = "a"
        steps.g.run = "cp $TUI_BENCH_GATHERED seen; echo $$ > pid; until [ -e go ]; do sleep 0.02; done"
    """)
    local("--profile", "p", "--detach")
    local.pid_in("pid")
    local("retry", "a")
    local.write("go", "")
    local("wait")
    assert '"state":"done"' in local.read("seen")
