"""A sweep with dependencies, GPUs, services and repeats, while things are killed at random moments.

CHAOS_FAULTS and CHAOS_SEED set the length and the choices; the timing is the machine's own.
"""

import contextlib
import itertools
import os
import random
import signal
import time
from collections import Counter

import psutil

from tests.support.bench import alive, eventually
from tests.support.gpus.nvidia import Nvidia

# A lock that a job's processes hold for life shows any overlap, whoever started them.
SWEEP = """
    jobs = 3
    [vars]
    round = 0
    name = "{{ round }}-{{ n }}"
    [matrix]
    n = [1, 2, 3]
    [env]
    CHAOS = "{{ workdir }}"
    [services.server]
    run = "echo up {{ name }}; setsid sleep 300 & sleep 300"
    ready.log = "up"
    [steps.build]
    run = '''
        exec 9> build-{{ name }}.lock; flock -n 9 || echo two of build {{ name }} >> violations
        echo $TUI_BENCH_ATTEMPT >> build-{{ name }}.starts
        printf half > {{ name }}.bin; setsid sleep 0.3 & sleep 0.3; printf ' and whole' >> {{ name }}.bin
    '''
    outputs = "{{ name }}.bin"
    [steps.bench]
    needs = "build"
    service = "server"
    gpus = 1
    repeat = 2
    run = '''
        exec 9> bench-{{ name }}.lock; flock -n 9 || echo two of bench {{ name }} >> violations
        exec 8> $CUDA_VISIBLE_DEVICES; flock -n 8 || echo shared GPU in {{ name }} >> violations
        [ "$(cat {{ name }}.bin)" = 'half and whole' ] || echo cut input in {{ name }} >> violations
        echo $TUI_BENCH_ATTEMPT >> bench-{{ name }}.starts
        printf '{"nonce": %s' $RANDOM; sleep 0.2; echo '}'
    '''
    stdout = "{{ name }}.json"
    parse = "json"
"""


class Chaos:
    def __init__(self, bench, seed):
        self.bench = bench
        self.relay = bench.relay()
        self.choose = random.Random(seed)
        self.faults = Counter()
        self.client = None
        self.command = ()

    def finish_round(self, number, most_faults):
        self.command = ("--profile", "p", "--quiet", "--set", f"round={number}")
        recorded, self.client = {}, self.bench.start(*self.command)
        while True:
            time.sleep(self.choose.uniform(0, 0.9))
            if self.client.poll() is None and self.faults.total() < most_faults:
                self.inject()
                if self.choose.random() < 0.5:
                    self.check_against(recorded, number)
            elif self.client.poll() is not None:
                error = self.client.communicate()[1]
                assert "Traceback" not in error, error
                if self.client.returncode == 0:
                    break
                self.client = self.bench.start(*self.command)
        self.check_against(recorded, number)
        assert len(recorded) == 6
        for n in (1, 2, 3):
            assert self.bench.read(f"{number}-{n}.bin") == "half and whole"
            assert self.bench.read(f"{number}-{n}.json").endswith("}\n")

    def check_against(self, recorded, number):
        """What has once been seen to be finished stays as it was, and does not start again."""
        for run in self.bench.json("status")["runs"]:
            for job in run["jobs"]:
                if job["state"] in ("done", "kept") and job["outputs"][0].startswith(f"{number}-"):
                    starts = self.bench.lines(f"{job['step']}-{number}-{job['params']['n']}.starts")
                    now = ([m["samples"] for m in job["metrics"]], starts)
                    assert recorded.setdefault(job["id"], now) == now, job["id"]
        assert not self.bench.read("violations")

    def inject(self):
        kind = self.choose.choice(["client", "agent", "keeper", "job", "power cut", "link", "commands"])
        ours = self.processes()
        roles = {process: role_of(process) for process in ours}
        victims = {
            "agent": [p for p in ours if roles[p] == "agent"],
            "keeper": [p for p in ours if roles[p] in ("keeper", "service")],
            "job": [p for p in ours if roles[p] == "job"],
        }
        if kind in victims:
            if not victims[kind]:
                return
            end([self.choose.choice(victims[kind])])
        if kind in ("client", "power cut"):
            self.client.kill()
        if kind == "power cut":
            end(ours, signal.SIGSTOP)
            while ours := self.processes():
                end(ours)
        if kind == "link":
            self.relay.drop()
        if kind == "commands":
            commands = [("pause",), ("top", "n=3"), ("retry",), (*self.command, "--detach"), ("status",)]
            for other in [self.bench.start(*command) for command in self.choose.sample(commands, 3)]:
                assert "Traceback" not in other.communicate()[1]
            self.bench("resume")
        self.faults[kind] += 1

    def processes(self):
        """Only those that this test started: they run from its state folder, or carry its variable."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                is_ours = str(self.bench.host_home) in " ".join(process.cmdline())
                if is_ours or process.environ().get("CHAOS") == str(self.bench.work):
                    found.append(process)
        return [process for process in found if alive(process.pid)]


def role_of(process):
    with contextlib.suppress(psutil.Error):
        words = process.cmdline()
        return next((role for word, role in itertools.pairwise(words) if word.endswith("start.py")), "job")
    return None


def end(processes, number=signal.SIGKILL):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def test_nothing_is_lost_and_nothing_runs_twice(over_asyncssh, tmp_path):
    bench = over_asyncssh
    bench.set_host_env({**Nvidia.build(tmp_path / "nvidia", 2).env, "TUI_BENCH_LEASES": tmp_path / "leases"})
    bench.profile(SWEEP)
    chaos = Chaos(bench, int(os.environ.get("CHAOS_SEED", 1)))
    wanted, rounds = int(os.environ.get("CHAOS_FAULTS", 15)), 0
    while chaos.faults.total() < wanted:
        rounds += 1
        chaos.finish_round(rounds, min(wanted, chaos.faults.total() + 8))
    eventually(lambda: not chaos.processes())
    print(f"{rounds} sweeps finished through {chaos.faults.total()} faults: {dict(chaos.faults)}")
