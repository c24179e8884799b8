"""Apple, through `ioreg`, which needs no root but tells no total, power, temperature or process."""

from __future__ import annotations

import re

from tui_bench.agent.gpus.reading import Device, Reading
from tui_bench.agent.gpus.source import MIB, number
from tui_bench.agent.gpus.tool import Tool, search


class Ioreg(Tool):
    name = "ioreg"
    vendor = "apple"

    def query(self) -> list[Reading]:
        text = self.run("-r", "-d", "1", "-w", "0", "-c", "IOAccelerator")
        self.driver = search(r'"IOSourceVersion" = "([^"]+)"', text)
        return parse(text)


def parse(text: str) -> list[Reading]:
    nodes = [node for node in re.split(r"(?m)^\+-o ", text) if '"PerformanceStatistics"' in node]
    return [
        Reading(
            Device(index, f"apple-{index}", "apple", search(r'"model" = <?"([^"]+)"', node)),
            mem_used_mib=number(search(r'"In use system memory"=(\d+)', node), MIB),
            util_pct=number(search(r'"Device Utilization %"=(\d+)', node)),
        )
        for index, node in enumerate(nodes)
    ]
