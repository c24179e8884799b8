"""Steering the queue."""

import csv
import io

from tests.support.bench import alive, eventually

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
