"""Among many quick jobs, a slow one, a failure or a crash touches no other."""

import pytest

from tests.support.bench import alive, eventually

COUNT = 60
SLOW = 40

SWEEP = f"""
    matrix.n = "{{{{ range({COUNT}) }}}}"
    [steps.job]
    run = '''
        echo {{{{ n }}}} >> ran
        {{% if n == {SLOW} %}}echo $$ > pid; until [ -e go ]; do sleep 0.02; done{{% endif %}}
        echo whole > out/{{{{ n }}}}
    '''
    outputs = "out/{{{{ n }}}}"
"""


def ran(bench):
    return list(map(int, bench.lines("ran")))


@pytest.fixture
def at_the_slow_job(local):
    local.profile(SWEEP)
    local("--profile", "p", "--detach")
    local.pid_in("pid")
    eventually(lambda: local.jobs()[f"job[n={SLOW}]"]["state"] == "running")
    return local


def test_a_slow_job_shows_as_running_and_holds_no_others(at_the_slow_job):
    bench = at_the_slow_job
    jobs = [(job["state"], job["attempts"]) for job in bench.jobs().values()]
    assert jobs == [("done", 1)] * SLOW + [("running", 1)] + [("queued", 0)] * (COUNT - SLOW - 1)
    bench("cancel", f"n={SLOW}", f"n={SLOW + 1}")
    bench("wait")
    assert ran(bench) == [n for n in range(COUNT) if n != SLOW + 1]


def test_another_slot_takes_the_jobs_behind_a_slow_one(local):
    local.profile(SWEEP)
    local("--profile", "p", "--detach", "--jobs", "2")
    eventually(lambda: sorted(ran(local)) == list(range(COUNT)))


def test_fail_fast_starts_nothing_after_the_failure(local):
    local.profile(SWEEP.replace("echo $$ > pid;", "exit 3;"))
    local.run("--fail-fast", code=3)
    assert ran(local) == list(range(SLOW + 1))


@pytest.mark.parametrize("victims", ["$agent", "$PPID", "$agent $PPID"])
def test_a_crash_in_the_middle_repeats_no_finished_job(local, victims):
    find_agent = "read -r _ _ _ agent _ < /proc/$PPID/stat"
    crash = f"[ -e go ] || {{ : > go; {find_agent}; echo $$ > pid; kill -9 {victims}; }}"
    local.profile(SWEEP.replace("echo $$ > pid; until [ -e go ]; do sleep 0.02; done", crash))
    local.run(code=None)
    local.run()
    assert not alive(local.pid_in("pid"))
    assert [n for n in ran(local) if n != SLOW] == [n for n in range(COUNT) if n != SLOW]
    assert ran(local).count(SLOW) == 1 + ("PPID" in victims)
