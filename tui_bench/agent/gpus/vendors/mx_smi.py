"""MetaX, through `mx-smi`. Its columns move between releases, so values are known by their units."""

from __future__ import annotations

import re

from tui_bench.agent.gpus.reading import Device, GpuProcess, Reading
from tui_bench.agent.gpus.source import number, pci_address
from tui_bench.agent.gpus.tool import Tool, search, table_rows

_PROCESS = re.compile(r"(\d+)\s+(\d+)\s+(.*?)\s+(\S+)")


class MxSmi(Tool):
    name = "mx-smi"
    vendor = "metax"

    def query(self) -> list[Reading]:
        text = self.run()
        self.driver = search(r"Kernel Mode Driver Version: *(\S+)", text)
        return parse(text)


def parse(text: str) -> list[Reading]:
    if "MetaX" not in text:  # Moffett's unrelated tool has the same name.
        return []
    devices, has_processes, processes = text.partition("| Process:")
    rows = table_rows(devices)
    readings = [
        _reading(upper, " | ".join(lower))
        for upper, lower in zip(rows, rows[1:])
        if len(upper) >= 3 and pci_address(upper[-2])
    ]
    if has_processes:
        matches = [match for row in table_rows(processes) if (match := _PROCESS.fullmatch(row[0]))]
        for reading in readings:
            own = (match for match in matches if int(match[1]) == reading.device.index)
            reading.processes = [GpuProcess(int(match[2]), match[3], number(match[4])) for match in own]
    return readings


def _reading(upper: list[str], lower: str) -> Reading:
    # With four columns the first numbers the board, which may carry two GPUs, and the second the GPU.
    index = int(upper[-3].split()[0])
    name = search(r"^(?:\d+\s+)?(.*?)(?:\s+O(?:n|ff))?$", upper[0]) or None
    return Reading(
        Device(index, str(pci_address(upper[-2])), "metax", name),
        mem_used_mib=number(search(r"(\d+) */ *\d+ MiB", lower)),
        mem_total_mib=number(search(r"(\d+) MiB", lower)),
        util_pct=number(search(r"([\d.]+)%", upper[-1])),
        power_w=number(search(r"(?<![\d./])(?<!/ )([\d.]+)W", lower)),  # What follows a slash is the cap.
        temp_c=number(search(r"([\d.]+)C\b", lower)),
    )
