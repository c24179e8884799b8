"""Ascend, through `npu-smi info`, where a chip takes two rows."""

from __future__ import annotations

import re

from tui_bench.agent.gpus.reading import Device, GpuProcess, Reading
from tui_bench.agent.gpus.source import number, pci_address
from tui_bench.agent.gpus.tool import Tool, search, table_rows


class NpuSmi(Tool):
    name = "npu-smi"
    vendor = "ascend"

    def query(self) -> list[Reading]:
        text = self.run("info")
        self.driver = search(r"Version: *(\S+)", text)
        return parse(text)


def parse(text: str) -> list[Reading]:
    devices, has_processes, processes = text.partition("Process id")
    rows = table_rows(devices)
    chips: dict[tuple[str, ...], Reading] = {}  # by NPU and chip
    for upper, lower in zip(rows, rows[1:]):
        if len(upper) == len(lower) == 3 and pci_address(lower[1]):
            npu, chip = upper[0].split()[0], lower[0].split()[0]
            chips[npu, chip] = _reading(len(chips), chip, upper, lower)
    if has_processes:
        listed = [row for row in table_rows(processes) if len(row) >= 4 and row[1].isdigit()]
        for key, reading in chips.items():
            own = (row for row in listed if (*row[0].split(), "0")[:2] == key)
            reading.processes = [GpuProcess(int(row[1]), row[2] or None, number(row[3])) for row in own]
    return list(chips.values())


def _reading(index: int, chip: str, upper: list[str], lower: list[str]) -> Reading:
    """The index is the chip's place in the table: its logical id, which counts from 0 in a container too."""
    address = f"{pci_address(lower[1])}{'' if chip == '0' else '-' + chip}"  # A card's chips can share one.
    power, temperature = upper[2].split()[:2]
    # HBM comes last, where there is any. The kind of memory that a chip lacks reads 0 / 0.
    memories = [pair for pair in re.findall(r"(\d+) */ *(\d+)", lower[2]) if int(pair[1])]
    used, total = memories[-1] if memories else (None, None)
    return Reading(
        Device(index, address, "ascend", search(r"\s(\S.*)", upper[0])),
        mem_used_mib=number(used),
        mem_total_mib=number(total),
        util_pct=number(lower[2]),
        power_w=number(power),
        temp_c=number(temperature),
    )
