"""Needs an idle NVIDIA GPU, and nothing but its driver."""

import fcntl
import os
import subprocess
import sys

import pytest

from tests.support.gpus import allocate as allocator
from tests.support.gpus.driving import readings, until, watch
from tui_bench.agent.gpus.masks import mask, visible
from tui_bench.agent.gpus.oom import out_of_memory

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/nvidiactl"), reason="there is no NVIDIA GPU")


@pytest.fixture
def turn():
    """Tests in other workers would be strangers to each other."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def gpu(turn, monitor_of):
    monitor = monitor_of({})
    devices = visible(monitor.devices, os.environ)[:1]

    def allocate(mib, seconds=3, **streams):
        command = [sys.executable, allocator.__file__, str(mib), str(seconds)]
        return subprocess.Popen(command, env={**os.environ, **mask(devices)[0]}, text=True, **streams)

    def measure(mib):
        readings(monitor)
        return watch(monitor, devices, lambda: allocate(mib))[0]

    return monitor, allocate, measure


def test_finds_a_known_peak(gpu):
    *_, measure = gpu
    small, large = measure(2), measure(2050)  # The difference leaves out the context's own memory.
    assert large.summary["peak_vram_mib"] - small.summary["peak_vram_mib"] == pytest.approx(2048, rel=0.02)
    assert not large.spoiled


def test_a_second_process_is_a_stranger(gpu):
    monitor, allocate, measure = gpu
    with allocate(512, 60, stdout=subprocess.PIPE) as stranger:
        try:
            assert stranger.stdout.readline() == "holding\n"
            assert any("also used by" in warning for warning in measure(512).warnings)
        finally:
            stranger.kill()
            until(monitor, lambda: stranger.poll() is not None)


def test_a_real_out_of_memory(gpu):
    _, allocate, _ = gpu
    assert out_of_memory(allocate(1 << 20, stderr=subprocess.PIPE).communicate()[1])
