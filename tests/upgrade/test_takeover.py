"""A sweep that 0.1.0 began is finished by this release, with nothing lost and nothing run twice."""

import contextlib
import json
import os
import shutil
import sqlite3
from collections import Counter

import psutil
import pytest

from tests.support.bench import alive, eventually

SWEEP = """
    matrix.n = [1, 2, 3, 4]
    [steps.job]
    run = '''
        echo {{ n }} >> ran
        if [ {{ n }} = 2 ]; then echo $$ > pid; until [ -e go ]; do sleep 0.02; done; fi
        echo took {{ n }}
    '''
    stdout = "{{ n }}.txt"
    metrics.t.regex = 'took (\\d)'
    repeat = 2
"""
TWICE_EACH = Counter("11223344")


def samples(bench):
    return [job["metrics"][0]["samples"] for job in bench.json("report", "--profile", "p")["jobs"]]


@pytest.fixture(params=["local", "over_system_ssh_to_python38", "cluster"])
def bench(request):
    return request.getfixturevalue(request.param)


def test_a_queue_that_the_old_agent_is_running_is_taken_over(bench, old):
    bench.profile(SWEEP)
    attached = bench.start("--profile", "p", "--jobs", "1", **old)
    job, agent = bench.pid_in("pid"), bench.agent_pid()
    (run,) = bench.json("status", **old)["runs"]
    again = json.loads(bench("--profile", "p", "--jobs", "1", "--detach", "--json").stdout)
    assert (again["run"], again["attached"]) == (run["id"], True)
    assert (alive(job), bench.agent_pid() != agent) == (True, True)
    assert "Upgrade" in attached.communicate()[1]
    bench.write("go", "")
    bench("wait")
    assert Counter(bench.lines("ran")) == TWICE_EACH
    assert samples(bench) == [[n, n] for n in (1, 2, 3, 4)]


def test_a_job_of_the_old_agent_can_be_cancelled(bench, old):
    bench.profile(SWEEP)
    bench("--profile", "p", "--detach", **old)
    job = bench.pid_in("pid")
    bench("cancel", "--all")
    assert (alive(job), bench.jobs()["job[n=2]"]["state"]) == (False, "cancelled")


def test_jobs_that_are_pending_in_slurm_run_once(cluster, old):
    cluster.profile("""
        matrix.n = [1, 2, 3]
        steps.first.run = "true"
        steps.job = { needs = ["first"], run = "echo {{ n }} >> ran", slurm = { hold = true } }
    """)
    cluster("--profile", "p", "--detach", "--jobs", "3", **old)
    held = eventually(
        lambda: (
            (ids := [job["slurm_id"] for job in cluster.json("status", **old)["runs"][0]["jobs"][1:]])
            and all(ids)
            and ids
        )
    )
    assert [job["slurm_id"] for job in cluster.jobs().values()][1:] == held
    release = cluster.start("wait", "job")
    assert os.spawnvpe(os.P_WAIT, "scontrol", ["scontrol", "release", ",".join(held)], cluster.env) == 0
    assert release.wait() == 0
    assert sorted(cluster.lines("ran")) == ["1", "2", "3"]


def test_a_run_that_a_power_cut_left_unfinished_resumes(local, old):
    local.profile(SWEEP)
    local("--profile", "p", "--detach", **old)
    job = psutil.Process(local.pid_in("pid"))
    keeper = job.parent()
    local.kill_agent()
    keeper.kill()
    job.kill()
    local.write("go", "")
    local.run()
    assert Counter(local.lines("ran")) == TWICE_EACH + Counter("2")
    assert samples(local) == [[n, n] for n in (1, 2, 3, 4)]


def test_tiny_jobs_that_one_keeper_was_given_together_run_once(local, old, tmp_path):
    """0.1.0 noted those only in the first one's row."""
    count = 1500
    local.profile(f'matrix.n = "{{{{ range({count}) }}}}"\nsteps.job.run = "mktemp ran/{{{{ n }}}}.XXXXXX"')
    (local.work / "ran").mkdir()
    local("--profile", "p", "--detach", **old)
    agent = psutil.Process(local.agent_pid())

    def stopped_in_a_line():
        agent.suspend()
        eventually(lambda: agent.status() == psutil.STATUS_STOPPED)
        for path in local.home.glob("*/store.sqlite*"):
            shutil.copy(path, tmp_path)
        with contextlib.closing(sqlite3.connect(tmp_path / "store.sqlite")) as copy:
            return (
                copy.execute("SELECT 1 FROM jobs WHERE outcome LIKE '%lined_up%'").fetchone()
                or agent.resume()
            )

    eventually(stopped_in_a_line)
    agent.kill()
    local("wait")
    assert sorted(int(path.stem) for path in (local.work / "ran").iterdir()) == list(range(count))
