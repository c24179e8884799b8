"""AMD, through `rocm-smi`, whose keys drift between releases and whose every value is a string."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tui_bench.agent.gpus.reading import Device, GpuProcess, Reading
from tui_bench.agent.gpus.source import MIB, first, label, number, pci_address, rocr_uuid
from tui_bench.agent.gpus.tool import Tool, find_json

_BASIC = "--showmeminfo vram --showuse --showpower --showtemp --showproductname --showbus --json"
_MORE = "--showuniqueid --showdriverversion --showclocks --showpids"


class RocmSmi(Tool):
    name = "rocm-smi"
    vendor = "amd"

    def prepare(self) -> None:
        # One flag that the release or the card cannot serve may cost the whole answer.
        for flags in (f"{_MORE} --showenergycounter {_BASIC}", f"{_MORE} {_BASIC}", _BASIC):
            self._flags = flags.split()
            text = self.run(*self._flags)
            if parse(text):
                self.driver = label(_sections(text).get("system", {}).get("driver version"))
                return

    def query(self) -> list[Reading]:
        text = self.run(*self._flags)
        readings = parse(text)
        if len(readings) == 1 and "--showpids" in self._flags:  # It does not say which card a process uses.
            readings[0].processes = parse_processes(text)
        return readings


def parse(text: str) -> list[Reading]:
    cards = {int(key[4:]): card for key, card in _sections(text).items() if re.fullmatch(r"card\d+", key)}
    # The runtime counts in the order of the driver's nodes, which newer releases tell.
    order = sorted(cards, key=lambda card: (number(cards[card].get("node id")) or 0, card))
    return [_reading(index, cards[card]) for index, card in enumerate(order)]


def _reading(index: int, card: Mapping[str, str]) -> Reading:
    def value(*keys: str, per: float = 1) -> float | None:
        return first(*(number(card.get(key), per) for key in keys))

    address = pci_address(card.get("pci bus")) or f"amd-{index}"
    name = label(card.get("card series")) or label(card.get("device name"))
    unique = card.get("unique id", "")
    uuid = rocr_uuid(int(unique, 16)) if re.fullmatch(r"0x[0-9a-fA-F]+", unique) else None
    return Reading(
        Device(index, address, "amd", name, uuid),
        mem_used_mib=value("vram total used memory (b)", per=MIB),
        mem_total_mib=value("vram total memory (b)", per=MIB),
        util_pct=value("gpu use (%)"),
        power_w=value("average graphics package power (w)", "current socket graphics package power (w)"),
        temp_c=value("temperature (sensor edge) (c)", "temperature (sensor junction) (c)"),
        clock_mhz=value("sclk clock speed:"),
        mem_clock_mhz=value("mclk clock speed:"),
        energy_j=value("accumulated energy (uj)", per=1e6) or None,
    )


def parse_processes(text: str) -> list[GpuProcess]:
    processes = []
    for key, value in _sections(text).get("system", {}).items():
        fields = value.rsplit(", ", 4)  # name, GPU count, VRAM bytes, SDMA, CU
        if re.fullmatch(r"pid\d+", key) and len(fields) > 2:
            processes.append(GpuProcess(int(key[3:]), label(fields[0]), number(fields[2], MIB)))
    return processes


def _sections(text: str) -> dict[str, dict[str, str]]:
    document = find_json(text)
    return {
        name: {key.lower(): str(value) for key, value in section.items()}
        for name, section in (document.items() if isinstance(document, dict) else ())
        if isinstance(section, dict)
    }
