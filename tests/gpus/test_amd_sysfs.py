import shutil

import pytest

from tests.support.gpus.amd import Amd, write
from tui_bench.agent.gpus.discovery import find_source
from tui_bench.agent.gpus.masks import mask


@pytest.fixture
def amd(tmp_path):
    return Amd(tmp_path)


def source_of(amd):
    return find_source(amd.env, ["amd-sysfs"])


def test_reads_a_card(amd):
    amd.add(0x85, unique_id=0xABC)
    amd.add(0x05)
    amd.hold(0, 4321, 1000)
    source = source_of(amd)
    first, second = source.read(["0000:85:00.0", "0000:05:00.0"])
    assert first.to_json() == {
        "index": 0,
        "id": "0000:85:00.0",
        "vendor": "amd",
        "name": "AMD gfx942",
        "mem_used_mib": 1286,
        "mem_total_mib": 196288,
        "util_pct": 0,
        "power_w": 159,
        "temp_c": 45,
        "throttle": None,
        "clock_mhz": 2100,
        "mem_clock_mhz": 1300,
        "energy_j": None,
    }
    assert [(process.pid, process.mem_mib) for process in first.processes] == [(4321, 1000)]
    assert (second.processes, source.driver) == ([], "6.12.12")
    assert mask(source.devices)[0] == {"ROCR_VISIBLE_DEVICES": "GPU-0000000000000abc,1"}


def test_numbers_as_the_runtime_does(amd):
    for card in range(12):
        amd.add(0x80 - card)
    (amd.dri / "renderD129").unlink()
    buses = [int(device.id.split(":")[1], 16) for device in source_of(amd).devices]
    assert buses == [0x80 - card for card in range(12) if card != 1]


def test_partitions_that_share_a_uuid_are_masked_by_number(amd):
    for function in range(2):
        amd.add(0x05, unique_id=7, function=function)
    assert mask(source_of(amd).devices[1:])[0] == {"ROCR_VISIBLE_DEVICES": "1"}


def test_prefers_the_edge_sensor_and_the_power_file_that_reads(amd):
    sensors = {"temp1_label": "edge", "temp1_input": 41_000, "power1_average": ""}
    write(amd.folder(amd.add(5)) / "hwmon/hwmon4", sensors)
    (reading,) = source_of(amd).read(["0000:05:00.0"])
    assert (reading.temp_c, reading.power_w) == (41, 159)


def test_a_sleeping_card_has_no_sensors_and_a_lost_one_no_reading(amd):
    write(amd.folder(amd.add(5)), {"power/runtime_status": "suspended"})
    amd.add(6)
    source = source_of(amd)
    shutil.rmtree(amd.folder(1))
    (reading,) = source.read([device.id for device in source.devices])
    assert (reading.mem_used_mib, reading.power_w, reading.util_pct) == (286, None, None)


def test_a_driver_with_no_card_is_no_source(amd):
    assert source_of(amd) is None
