"""Drives a real monitor as an agent's loop does."""

import os
import select
import sys
import time

from tui_bench.agent.gpus.monitor import Monitor
from tui_bench.agent.gpus.watch import JobWatch

SAMPLER = [sys.executable, "-m", "tui_bench.agent.gpus.sampler"]


def until(monitor, condition, on_sample=lambda sample: None):
    """Runs the loop until `condition()` holds."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"still waiting; failures: {monitor.failures}"
        timeout = monitor.timeout()
        select.select([monitor], [], [], 0.05 if timeout is None else min(timeout, 0.05))
        for sample in monitor.read():
            on_sample(sample)


def start(env, command=SAMPLER):
    """A monitor that has finished its search and read each device once."""
    monitor = Monitor(command, {**os.environ, **env})
    until(monitor, lambda: monitor.ready and len(monitor.latest) == len(monitor.devices))
    return monitor


def readings(monitor):
    """A fresh full reading of each device that answers."""
    asked, samples = time.monotonic(), []
    monitor.refresh()
    until(monitor, lambda: any(sample.time >= asked and sample.full for sample in samples), samples.append)
    return list([sample for sample in samples if sample.full][-1].readings.values())


def watch(monitor, devices, launch):
    """Runs the process that `launch` starts to its end. Returns its usage and its series' points."""
    job = JobWatch(devices, monitor.latest, time.monotonic(), monitor.interval)
    monitor.want([device.id for device in devices])
    process, points = launch(), []

    def feed(sample):
        points.extend(job.feed(sample, {process.pid}))

    until(monitor, lambda: process.poll() is not None, feed)
    for sample in monitor.read():
        feed(sample)
    usage = job.stop(time.monotonic())
    monitor.want([])
    return usage, points + usage.points
