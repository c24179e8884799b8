"""AMD, through the kernel driver's files, which need no ROCm install and start no process."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tui_bench.agent.gpus.discovery import sysfs_root
from tui_bench.agent.gpus.reading import Device, GpuProcess, Reading
from tui_bench.agent.gpus.source import MIB, Source, in_order, label, number, rocr_uuid


@dataclass
class _Card:
    """Where a device's files are. A sensor that it lacks has the path ""."""

    gpu_id: str
    folder: str
    hwmon: str
    power: str
    temperature: str
    mem_total_mib: float | None


class AmdSysfs(Source):
    name = "amd-sysfs"
    vendor = "amd"
    interval = 0.1

    def __init__(self, env: Mapping[str, str]) -> None:
        root = sysfs_root(env)
        self._kfd = f"{root}/class/kfd/kfd"
        self._cards: dict[str, _Card] = {}
        self.driver = label(_text(f"{root}/module/amdgpu/version"))
        devices: list[Device] = []
        # The runtime numbers the nodes that it can open, in this order.
        for node in sorted(filter(str.isdigit, _names(f"{self._kfd}/topology/nodes")), key=int):
            gpu_id = _text(f"{self._kfd}/topology/nodes/{node}/gpu_id")
            properties = _properties(f"{self._kfd}/topology/nodes/{node}/properties")
            render = f"renderD{properties.get('drm_render_minor')}"
            if gpu_id in ("", "0") or not _can_open(root, render):
                continue
            folder = f"{root}/class/drm/{render}/device"
            address = _address(properties)
            if address in self._cards:  # Older kernels give all of a card's partitions its address.
                address += f"-{node}"
            name = label(_text(f"{folder}/product_name")) or _architecture(properties)
            uuid = rocr_uuid(properties.get("unique_id", 0))
            devices.append(Device(len(devices), address, self.vendor, name, uuid))
            self._cards[address] = _find_card(gpu_id, folder)
        self.devices = in_order(devices)

    def read(self, ids: Collection[str], full: bool = True) -> list[Reading]:
        readings = (self._read(device, full) for device in self.devices if device.id in ids)
        return [reading for reading in readings if reading]

    def _read(self, device: Device, full: bool) -> Reading | None:
        card = self._cards[device.id]
        used = number(_text(f"{card.folder}/mem_info_vram_used"), MIB)
        if used is None and not os.path.isdir(card.folder):
            return None
        reading = Reading(device, used, card.mem_total_mib)
        # On some kernels, asking a sleeping card's sensors wakes it.
        if _text(f"{card.folder}/power/runtime_status") != "suspended":
            reading.util_pct = number(_text(f"{card.folder}/gpu_busy_percent"))
            reading.power_w = number(_text(card.power), 1e6)
            reading.temp_c = number(_text(card.temperature), 1000)
            if full and card.hwmon:
                reading.clock_mhz = number(_text(f"{card.hwmon}/freq1_input"), 1e6)
                reading.mem_clock_mhz = number(_text(f"{card.hwmon}/freq2_input"), 1e6)
                reading.energy_j = number(_text(f"{card.hwmon}/energy1_input"), 1e6) or None
        if full and os.access(f"{self._kfd}/proc", os.R_OK):
            # Every process has a file for every device, which reads 0 for those that it does not use.
            pids = filter(str.isdigit, _names(f"{self._kfd}/proc"))
            held = {pid: number(_text(f"{self._kfd}/proc/{pid}/vram_{card.gpu_id}"), MIB) for pid in pids}
            reading.processes = [
                GpuProcess(int(pid), mem_mib=memory) for pid, memory in held.items() if memory
            ]
        return reading


def _find_card(gpu_id: str, folder: str) -> _Card:
    hwmon = next((f"{folder}/hwmon/{name}" for name in _names(f"{folder}/hwmon")), "")
    files = {name: f"{hwmon}/{name}" for name in _names(hwmon)}
    # Some cards have both power files, of which only one can be read.
    powers = [files[name] for name in ("power1_average", "power1_input") if name in files]
    power = next(filter(_text, powers), powers[0] if powers else "")
    sensors = {_text(path): name[: -len("label")] for name, path in files.items() if name.endswith("_label")}
    temperature = files.get(f"{sensors.get('edge') or sensors.get('junction') or 'temp1_'}input", "")
    total = number(_text(f"{folder}/mem_info_vram_total"), MIB)
    return _Card(gpu_id, folder, hwmon, power, temperature, total)


def _can_open(root: str, render: str) -> bool:
    """Sysfs shows every card, even those that a container or Slurm's device cgroup withholds."""
    dev = os.path.normpath(f"{root}/../dev")
    if os.path.isdir(dev):
        try:
            os.close(os.open(f"{dev}/dri/{render}", os.O_RDWR))
        except OSError:
            return False
    return True


def _address(properties: Mapping[str, int]) -> str:
    bus, slot = divmod(properties.get("location_id", 0), 256)
    return f"{properties.get('domain', 0):04x}:{bus:02x}:{slot >> 3:02x}.{slot & 7}"


def _architecture(properties: Mapping[str, int]) -> str | None:
    version = properties.get("gfx_target_version")
    return f"AMD gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else None


def _properties(path: str) -> dict[str, int]:
    pairs = (line.partition(" ") for line in _text(path).splitlines())
    return {key: int(value) for key, _, value in pairs if value.isdigit()}


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _text(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_RDONLY)  # A third of the cost of open().
        try:
            return os.read(descriptor, 4096).decode(errors="replace").strip()
        finally:
            os.close(descriptor)
    except OSError:
        return ""
