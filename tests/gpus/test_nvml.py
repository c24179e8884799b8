"""The real pynvml, in a real monitor, against the stand-in library."""

import os

import pytest

from tests.support.gpus.driving import readings
from tests.support.gpus.nvidia import Nvidia


@pytest.mark.parametrize(("old_driver", "used"), [(False, 1304), (True, 1804)])
def test_reads_new_and_old_drivers(tmp_path, monitor_of, old_driver, used):
    nvidia = Nvidia.build(tmp_path, old_driver=old_driver)
    nvidia.set(0, util_pct=87, power_w=312.5, temp_c=66, throttle=0x45)
    nvidia.hold(0, os.getpid(), 1000)
    nvidia.hold(0, 99999999, 300, "CG", owner=0)
    monitor = monitor_of(nvidia.env)
    (reading,) = readings(monitor)
    assert (monitor.source, monitor.driver, monitor.interval) == ("nvml", "590.48.01", 0.1)
    assert reading.to_json() == {
        "index": 0,
        "id": nvidia.uuid(0),
        "vendor": "nvidia",
        "name": "NVIDIA H100 80GB HBM3",
        "mem_used_mib": used,
        "mem_total_mib": 81559,
        "util_pct": 87,
        "power_w": 312.5,
        "temp_c": 66,
        "throttle": ["power cap", "hardware thermal slowdown"],
        "clock_mhz": 1980,
        "mem_clock_mhz": 2619,
        "energy_j": pytest.approx(1e6, rel=0.01),
    }
    ours, hidden = reading.processes
    assert (ours.mem_mib, ours.graphics, ours.local, ours.ancestors[0]) == (1000, False, True, os.getppid())
    assert (hidden.mem_mib, hidden.graphics, hidden.local, hidden.name) == (300, True, False, None)


def test_what_is_not_supported_is_none(nvidia, monitor_of):
    nvidia.set(0, total_mib=None, util_pct=None, power_w=None, throttle=None, hides_process_memory=1)
    nvidia.hold(0, os.getpid(), 1000)
    reading = readings(monitor_of(nvidia.env))[0]
    absent = (reading.mem_used_mib, reading.util_pct, reading.power_w, reading.energy_j, reading.throttle)
    assert {*absent, reading.processes[0].mem_mib} == {None}
    assert reading.temp_c == 30


def test_mig_instances_are_the_devices(nvidia, monitor_of):
    nvidia.set(0, mig=1, instance0=2, instance3=3)
    nvidia.set(2, uuid="MIG-a", total_mib=10000)
    nvidia.set(3, uuid="MIG-b", total_mib=20000)
    found = [(each.device.index, each.device.id, each.power_w) for each in readings(monitor_of(nvidia.env))]
    assert found == [(0, "MIG-a", None), (1, nvidia.uuid(1), 70), (2, "MIG-b", None)]


def test_a_lost_card_leaves_the_others_their_numbers(nvidia, monitor_of):
    nvidia.set(0, lost=1)
    assert [device.index for device in monitor_of(nvidia.env).devices] == [1]
