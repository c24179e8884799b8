"""Every recorded output, against the values published with it."""

import json

import pytest

from tests.support.parts import shared
from tui_bench.agent.gpus.reading import Device, Reading, Sample
from tui_bench.agent.gpus.source import SourceError
from tui_bench.agent.gpus.vendors import amd_smi, ioreg, mx_smi, npu_smi, nvidia_smi, rocm_smi
from tui_bench.agent.gpus.vram_log import VramLog

PARSERS = {
    "amd/amd-smi": amd_smi,
    "amd/rocm-smi": rocm_smi,
    "apple/": ioreg,
    "ascend/": npu_smi,
    "metax/": mx_smi,
    "nvidia/query": nvidia_smi,
}
FIELDS = ("index", "name", "mem_used_mib", "mem_total_mib", "util_pct", "power_w", "temp_c")
DMON = "nvidia/dmon_mutc_timestamps.log"


def recording(name):
    return shared(f"gpus/samples/{name}").read_text()


def expected(start=""):
    entries = json.loads(recording("expected.json"))
    found = {name: entry for name, entry in entries.items() if name.startswith(start)}
    assert found
    return found


def processes_in(module, text):
    if module is rocm_smi:
        return [(None, process) for process in rocm_smi.parse_processes(text)]
    if module is nvidia_smi:
        return [(None, each) for listed in nvidia_smi.parse_processes(text).values() for each in listed]
    if module is amd_smi:
        return [(gpu, each) for gpu, listed in amd_smi.parse_processes(text).items() for each in listed]
    return [(reading.device.index, each) for reading in module.parse(text) for each in reading.processes]


def test_no_recording_is_left_out():
    assert [name for name in expected() if not name.startswith(tuple(PARSERS))] == [DMON]


@pytest.mark.parametrize("noise", ["", "WARNING: a device is in a low-power state\n[WARN] {see dmesg}\n"])
@pytest.mark.parametrize("start", PARSERS)
def test_readings_agree(start, noise):
    module = PARSERS[start]
    for name, entry in expected(start).items():
        text = f"{noise}{recording(name)}\n{noise}"
        found = [{key: reading.to_json()[key] for key in FIELDS} for reading in module.parse(text)]
        # A device whose output gives no index is numbered by its place.
        wanted = [
            {**{key: each[key] for key in FIELDS}, "index": each["index"] or 0} for each in entry["devices"]
        ]
        assert found == wanted, name
        if "processes" in entry:
            listed = [(gpu, each.pid, each.name, each.mem_mib) for gpu, each in processes_in(module, text)]
            keys = ("device", "pid", "name", "mem_mib")
            assert listed == [tuple(each[key] for key in keys) for each in entry["processes"]], name


@pytest.mark.parametrize("start", PARSERS)
def test_output_cut_short_never_raises(start):
    for name in expected(start):
        text = recording(name)
        whole = len(PARSERS[start].parse(text))
        for end in range(0, len(text), 1 + len(text) // 700):
            assert len(PARSERS[start].parse(text[:end])) <= whole


def test_two_chips_on_one_address_have_their_own_ids():
    readings = npu_smi.parse(recording("ascend/npu-smi_24.1.rc2_310p3_duo.txt"))
    assert [reading.device.id for reading in readings] == ["0000:07:00.0", "0000:07:00.0-1"]


def test_a_power_cap_is_not_a_reading():
    text = recording("metax/mx-smi_2.1.6_c500_x4.txt")
    text = text.replace("122W       ", "54W / 350W ", 1).replace("125W       ", "NA / 350W  ")
    assert [reading.power_w for reading in mx_smi.parse(text)] == [54, None, 122, 122]


def test_a_process_name_may_hold_commas():
    text = recording("nvidia/query-compute-apps_590_h200_mig.csv").replace("./gpu_burn", "ray::f(a, b)")
    (listed,) = nvidia_smi.parse_processes(text).values()
    assert (listed[-1].name, listed[-1].mem_mib) == ("ray::f(a, b)", 13526)


def test_nvidia_smi_falls_back_on_the_old_field_name(tools):
    answers = {
        "clocks_throttle_reasons": recording("nvidia/query-gpu_590_h200_mig.csv"),
        "compute-apps": recording("nvidia/query-compute-apps_590_h200_mig.csv"),
    }
    tools.replay("nvidia-smi", answers)
    source = nvidia_smi.NvidiaSmi(tools.env)
    (reading,) = source.read([source.devices[0].id])
    assert (source.driver, reading.clock_mhz, reading.throttle is None) == ("590.48.01", 1980, False)
    assert [process.pid for process in reading.processes] == [12249, 12250, 12267]


def test_amd_smi_joins_its_answers_and_takes_the_runtimes_number(tools):
    answers = {
        "static": recording("amd/amd-smi-static_list_rx6600.json"),
        "metric": recording("amd/amd-smi-metric_list_rx6600.json"),
        "process": recording("amd/amd-smi-process_6.2.json"),
        "list -e": '[{"gpu": 0, "hip_id": 3, "hip_uuid": "GPU-00000000000000ab"}]',
    }
    tools.replay("amd-smi", answers)
    (reading,) = amd_smi.AmdSmi(tools.env).read(["0000:0b:00.0"])
    assert (reading.device.index, reading.device.uuid) == (3, "GPU-00000000000000ab")
    assert (reading.mem_used_mib, reading.clock_mhz, reading.energy_j) == (202, 800, None)
    assert len(reading.processes) == 2


def test_rocm_smi_without_a_driver_exits_0_and_is_no_source(tools):
    tools.script("rocm-smi", f"cat {shared('gpus/samples/amd/rocm-smi_5.2.3_no-driver.stderr.txt')} >&2")
    with pytest.raises(SourceError, match="Driver not initialized"):
        rocm_smi.RocmSmi(tools.env)


@pytest.mark.parametrize(
    ("program", "name", "count"),
    [
        ("rocm-smi", "amd/rocm-smi_5.7.1_mi100_x6.json", 6),
        ("mx-smi", "metax/mx-smi_2.1.6_c500_x4.txt", 4),
        ("npu-smi", "ascend/npu-smi_23.0.2_910b2c_x2.txt", 2),
        ("ioreg", "apple/ioreg_m4pro.head.txt", 1),
    ],
)
def test_the_monitor_finds_each_tool(tools, monitor_of, program, name, count):
    tools.replay(program, {"": recording(name)})
    monitor = monitor_of({"PATH": str(tools.folder)})
    assert (monitor.source, monitor.interval, len(monitor.latest)) == (program, 1, count)
    assert monitor.driver


def test_vram_log_reads_like_dmon(tmp_path):
    def framebuffer(text):
        header, _, *rows = (line.lstrip("#").split() for line in text.splitlines() if line.strip())
        return [int(row[header.index("fb")]) for row in rows]

    series = expected(DMON)[DMON]["devices"][0]["mem_used_mib_series"]
    device = Device(0, "a", "nvidia")
    log = VramLog(str(tmp_path / "vram.log"), [device])
    for second, used in enumerate(series):
        log.feed(Sample(second, {"a": Reading(device, used)}))
    log.flush()
    assert framebuffer((tmp_path / "vram.log").read_text()) == framebuffer(recording(DMON)) == series
