"""The same sweep on each host, `--spread`, and `on`."""

import json

from tests.support.bench import eventually
from tests.support.ssh.server import free_port

BOTH = ("--host", "box", "--host", "other")
CHAINS = """
    matrix.n = [1, 2, 3, 4, 5, 6]
    [steps.fetch]
    run = "echo model"
    stdout = "model"
    [steps.build]
    needs = ["fetch"]
    run = "until [ -e ~/go ]; do sleep 0.05; done; cat model; echo {{ n }}"
    stdout = "{{ n }}.bin"
    [steps.bench]
    needs = ["build"]
    run = "cat {{ n }}.bin"
    stdout = "{{ n }}.txt"
"""
MEASURED = """
    vars = { tens = 1, times = 1 }
    matrix.n = [1, 2, 3, 4]
    [steps.s]
    run = "sleep 0.2; echo {{ tens }}{{ n }}"
    stdout = "{{ n }}.txt"
    metrics.v.regex = '(\\d+)'
    repeat = "{{ times }}"
    [steps.sum]
    gather = "s"
    run = "cat $TUI_BENCH_GATHERED"
    stdout = "all"
"""
BUILD_HERE = """
    vars.text = "one"
    probes.compiler = "test -e only-here && echo cc"
    matrix.n = [1, 2]
    [steps.build]
    on = "local"
    run = "until [ -e go ]; do sleep 0.05; done; echo {{ compiler }} {{ text }} {{ n }}"
    stdout = "out/{{ n }}.bin"
    [steps.bench]
    needs = ["build"]
    run = "cat out/{{ n }}.bin"
    stdout = "{{ n }}.txt"
"""


def ended(printed):
    """(host, id) to state."""
    events = map(json.loads, printed.splitlines())
    return {(event["host"], event["id"]): event["state"] for event in events if event["event"] == "end"}


def sweep(bench, *args, **options):
    return ended(bench("--profile", "p", "--json", *args, **options).stdout)


def release(*accounts):
    for account in accounts:
        (account.home / "go").touch()


def test_each_host_runs_the_sweep_and_is_an_axis(pair):
    pair.profile("""
        hosts.other.vars.speed = 7
        vars.speed = 5
        steps.s = { run = "echo {{ speed }}", stdout = "out", metrics.speed = { regex = '(\\d)' } }
    """)
    rows = [line.split() for line in pair("--profile", "p", *BOTH, "--quiet").stdout.splitlines()]
    assert ["box", "5"] in rows
    assert ["other", "7"] in rows


def test_hosts_that_would_write_the_same_file_are_refused(pair):
    (pair.other.home / "mount").symlink_to(pair.box.home)
    text = 'hosts.other.workdir = "mount"\nsteps.s = { run = "echo", stdout = "new/NAME" }'
    pair.profile(text)
    assert "{{ host.name }}" in pair("--profile", "p", *BOTH, code=2).stderr
    assert not list(pair.box.home.glob(".tui-bench-*"))
    pair.profile(text.replace("NAME", "{{ host.name }}"))
    assert sweep(pair, *BOTH) == {("box", "s"): "done", ("other", "s"): "done"}


def test_one_bad_host_does_not_stop_the_others(pair):
    pair.box.options["Port"] = free_port()
    pair.profile('matrix.n = [1, 2]\nsteps.s.run = "echo {{ n }}"')
    for flags in ([], ["--spread"]):
        done = pair("--profile", "p", "--json", *BOTH, *flags, code=255)
        assert "cannot reach box" in done.stderr
        assert ended(done.stdout) == {("other", "s[n=1]"): "done", ("other", "s[n=2]"): "done"}


def test_spread_moves_work_to_the_idle_host_and_keeps_what_any_has_finished(pair):
    pair.profile(CHAINS)
    release(pair.other)
    client = pair.start("--profile", "p", "--json", *BOTH, "--spread")
    eventually(lambda: len(list(pair.other.home.glob("*.txt"))) == 5)
    release(pair.box)
    out, err = client.communicate()
    assert (client.returncode, err) == (0, "")
    first = ended(out)
    assert len(first) == 14
    assert {job for host, job in first if host == "box"} == {"fetch", "build[n=1]", "bench[n=1]"}
    assert sweep(pair, "--host", "other", "--host", "box", "--spread") == dict.fromkeys(first, "kept")


def test_a_spread_sweep_needs_no_client_and_is_not_queued_twice(pair):
    pair.profile(CHAINS)
    queued = pair("--profile", "p", *BOTH, "--spread", "--detach", "--quiet").stdout.split()
    again = pair("--profile", "p", *BOTH, "--spread", "--detach", "--quiet").stdout.split()
    assert queued == again
    release(pair.box, pair.other)
    eventually(lambda: [len(list(each.home.glob("*.txt"))) for each in pair.accounts] == [3, 3])


def test_a_gatherer_gets_the_results_of_every_host(pair):
    pair.profile(
        CHAINS + '    [steps.sum]\n    gather = ["bench"]\n    run = "cat ?.txt"\n    stdout = "all"'
    )
    release(pair.box, pair.other)
    assert set(sweep(pair, *BOTH, "--spread").values()) == {"done"}
    assert (pair.box.home / "all").read_text() == "".join(f"model\n{n}\n" for n in range(1, 7))


def test_a_report_of_spread_sweeps_has_each_jobs_latest_result_once(pair):
    pair.profile(MEASURED)
    for flags in (("--sweep", "n=2,3,4"), ("--set", "tens=2")):
        sweep(pair, *BOTH, "--spread", *flags)
    for choice in (("--profile", "p"), ()):
        jobs = pair.json("report", *BOTH, *choice)["jobs"]
        assert sorted(job["metrics"][0]["value"] for job in jobs if job["step"] == "s") == [21, 22, 23, 24]
    gathered = json.loads((pair.box.home / "all").read_text())
    assert {job["host"] for job in gathered} == {"box", "other"}
    assert (gathered[0]["command"], gathered[0]["exit_code"]) == ("sleep 0.2; echo 21", 0)
    assert gathered[0]["repeats"]["done"] == 1


def test_more_repeats_are_added_where_the_first_ones_are(pair):
    pair.profile(MEASURED)
    sweep(pair, *BOTH, "--spread", "--sweep", "n=2,3,4")
    homes = sweep(pair, *BOTH, "--spread").keys()
    assert sweep(pair, *BOTH, "--spread", "--set", "times=2").keys() == homes


def test_retry_takes_a_hosts_own_failures_and_leaves_what_another_has_blocked(pair):
    pair.profile("""
        steps.build = { on = "other", run = "cat go", stdout = "tool" }
        steps.bench = { needs = "build", run = "true" }
        steps.own.run = "cat go"
    """)
    sweep(pair, "--host", "box", code=1)
    release(pair.box, pair.other)
    assert "Queued 1 job again" in pair("retry", "--host", "box").stdout
    pair("wait", "--host", "box", "own")
    assert "Run the profile again" in pair("retry", "--host", "box").stdout
    assert set(sweep(pair, "--host", "box").values()) == {"done"}


def test_on_builds_here_and_measures_there(pair):
    pair.profile(BUILD_HERE)
    for name in ("only-here", "go"):
        pair.write(name, "")
    first = sweep(pair, *BOTH)
    assert sorted(host for host, _ in first) == ["box", "box", "local", "local", "other", "other"]
    assert (pair.other.home / "2.txt").read_text() == "cc one 2\n"
    assert {job["action"] for job in pair.plan("--host", "box").values()} == {"keep"}
    assert set(sweep(pair, "--host", "box").values()) == {"kept"}
    assert set(sweep(pair, "--host", "box", "--set", "text=two").values()) == {"done"}
    assert (pair.box.home / "2.txt").read_text() == "cc two 2\n"
    assert not (pair.box.home / "out/.tui-bench/replaced").exists()


def test_without_a_client_such_a_job_waits_and_says_why(pair):
    pair.profile(BUILD_HERE)
    pair.write("only-here", "")
    assert "without --detach" in pair("--profile", "p", "--host", "box", "--detach").stdout
    pair.write("go", "")
    pair("wait")
    (run,) = pair.json("status", "--host", "box")["runs"]
    waiting = next(job for job in run["jobs"] if job["id"] == "bench[n=1]")
    assert waiting["state"] == "queued"
    assert "waits for build[n=1] on local" in waiting["reason"]
    assert set(sweep(pair, "--host", "box").values()) == {"done"}
    assert len(pair.json("status", "--host", "box")["runs"]) == 1


def test_a_failure_on_one_host_blocks_its_dependants_on_another(pair):
    pair.profile("""
        steps.build = { on = "other", run = "exit 3", outputs = ["tool"] }
        steps.bench = { needs = ["build"], run = "true" }
    """)
    assert sweep(pair, "--host", "box", code=3) == {("other", "build"): "failed", ("box", "bench"): "blocked"}


def test_a_foreseen_out_of_memory_does_not_stop_a_spread_sweep(pair):
    pair.profile("""
        fail_fast = true
        matrix.n = [4, 3, 2, 1]
        steps.s.run = "[ {{ n }} != 4 ] || { echo CUDA error: out of memory; exit 1; }; sleep 1"
        steps.s.prune_on_oom = "n"
        steps.sum = { gather = "s", run = "true" }
    """)
    assert sorted(sweep(pair, *BOTH, "--spread").values()) == [*["done"] * 4, "failed"]
    pair("wait", "--host", "box")


def test_a_second_client_follows_the_work_that_the_first_has_moved(pair):
    pair.profile(CHAINS)
    clients = []
    for _ in range(2):
        clients.append(pair.start("--profile", "p", "--json", *BOTH, "--spread"))
        clients[-1].stdout.readline()
    release(pair.other)
    eventually(lambda: len(list(pair.other.home.glob("*.txt"))) == 5)
    release(pair.box)
    for client in clients:
        assert json.loads(client.stdout.readlines()[-1])["counts"] == {"done": 14}


def test_work_moves_although_a_gatherer_waits_for_it_on_the_same_host(pair):
    pair.profile("""
        matrix.n = [1, 2, 3, 4, 5, 6]
        steps.job.run = "echo {{ n }} >> ran; until [ -e go ]; do sleep 0.05; done"
        steps.all = { gather = ["job"], run = "true" }
    """)
    (pair.other.home / "go").touch()
    ran = pair.other.home / "ran"
    client = pair.start("--profile", "p", "--spread", *BOTH)
    eventually(lambda: ran.exists() and len(ran.read_text().split()) == 5)
    (pair.box.home / "go").touch()
    assert client.wait() == 0
