"""Each host's GPUs, or its CPU and memory, with their recent history."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from textual.geometry import Size

from tui_bench.core.replies import Gauges, Gpu
from tui_bench.ui.line import GAP, Line, aligned, bar, fitted, joined, width_of
from tui_bench.ui.state.link import HostLink
from tui_bench.ui.state.model import AppModel
from tui_bench.ui.widgets.area import area
from tui_bench.ui.widgets.pane import Sheet

_SMALL_SCREEN, _TALL_SCREEN = 30, 45
_ROOMY = 120


class _Device(NamedTuple):
    name: Line
    use: list[float | None]  # percent, oldest first
    memory: list[float | None]  # percent
    size: str
    readings: list[str]
    user: Line


class DevicesPane(Sheet):
    def __init__(self, model: AppModel) -> None:
        super().__init__(self._lines, "Devices", id="gauges")
        self._model = model
        self._seen: object = None

    def update(self) -> None:
        seen = [
            (link, link.trouble, link.gauges and id(link.gauges[-1])) for link in self._model.links.values()
        ]
        if seen != self._seen:
            self._seen = seen
            self.redraw()

    def _lines(self, room: Size) -> list[Line]:
        links = self._model.links.values()
        width, height = room.width - 2, self.screen.size.height
        with_cpu = height >= _SMALL_SCREEN or self.is_maximized
        devices = [device for link in links for device in self._devices(link, with_cpu)]
        most = height - 5 if self.is_maximized else height // 5
        depth = min(
            most // max(len(devices), 1) - 1, 8 if self.is_maximized else 2 * (height >= _TALL_SCREEN)
        )
        lines = _cards(devices, width, depth) if depth > 1 else _rows(devices, width)
        self.styles.height = "1fr" if self.is_maximized else max(1, min(len(lines), most)) + 2
        return [[(" ", ""), *line] for line in lines]

    def _devices(self, link: HostLink, with_cpu: bool) -> list[_Device]:
        if not link.gauges or link.trouble:
            return []
        history, now = list(link.gauges)[-self.size.width :], link.gauges[-1]
        host: Line = [(f"{link.name} " * (len(self._model.links) > 1), "dim")]
        devices = []
        for gpu in now["gpus"]:
            own = [next((g for g in then["gpus"] if g["id"] == gpu["id"]), None) for then in history]
            use = [then["util_pct"] if then else None for then in own]
            readings = [_reading(gpu["power_w"], " W"), _reading(gpu["temp_c"], "°C")]
            name = [
                *host,
                (f"GPU {gpu['index']} ", "bold"),
                ((gpu["name"] or gpu["vendor"]).removeprefix("NVIDIA ") * (self.size.width >= _ROOMY), ""),
            ]
            devices.append(_device(name, own, use, readings, _user(gpu, self.size.width < _ROOMY)))
        if with_cpu or not devices:
            devices.append(
                _device(
                    [*host, ("CPU", "bold")], history, [then["cpu_pct"] for then in history], ["", ""], []
                )
            )
        return devices


def _device(
    name: Line,
    history: Sequence[Gpu | Gauges | None],
    use: list[float | None],
    readings: list[str],
    user: Line,
) -> _Device:
    sizes = [(then["mem_used_mib"], then["mem_total_mib"]) if then else (None, None) for then in history]
    memory = [100 * used / total if used is not None and total else None for used, total in sizes]
    used, total = sizes[-1]
    size = f"{'–' if used is None else f'{used / 1024:.1f}'}/{f'{total / 1024:.0f}' if total else '–'} GiB"
    return _Device(name, use, memory, size, readings, user)


def _reading(value: float | None, unit: str) -> str:
    return "–" if value is None else f"{value:.0f}{unit}"


def _user(gpu: Gpu, briefly: bool) -> Line:
    name = gpu["holder"]["id"] if gpu["holder"] else ""
    if briefly:  # The axes' values tell the jobs of a sweep apart.
        name = " ".join(re.split(r"[\[,]\w+=", name.removesuffix("]"))[1:]) or name
    holder: Line = [(f"▶ {name}", "running")] if name else []
    strangers: Line = [(f"! {', '.join(gpu['strangers'])}", "warning")] if gpu["strangers"] else []
    return joined([holder, strangers]) or [("free", "dim")]


def _memory_bar(device: _Device, width: int) -> Line:
    share = round(device.memory[-1] or 0) / 100
    return [*bar([(share, "warning" if share > 0.9 else "accent")], width), (f" {device.size:>12}", "")]


def _rows(devices: Sequence[_Device], width: int) -> list[Line]:
    span = max(6, width // 12 if any(device.user for device in devices) else (width - 40) // 3)
    rows = [
        [
            device.name,
            [*area(device.use, span, 1, 100, "primary")[0], (f"{_reading(device.use[-1], '%'):>5}", "")],
            area(device.memory, span, 1, 100, "accent")[0] if width >= _ROOMY else [],
            _memory_bar(device, span),
            *([(reading, "")] for reading in device.readings),
            device.user,
        ]
        for device in devices
    ]
    return [fitted(line, width) for line in aligned(rows, right=(4, 5))]


def _cards(devices: Sequence[_Device], width: int, depth: int) -> list[Line]:
    """For a tall screen: a line of figures over taller graphs."""
    side = min(width // 3, max([40, *(width_of(device.name) + 14 for device in devices)]))
    span = (width - side - 4) // 2
    lines: list[Line] = []
    for device in devices:
        readings: Line = [("  ".join(device.readings).strip(), "")]
        about = [[*fitted(device.name, side - width_of(readings)), *readings], device.user, *[[]] * depth]
        use = [[("use ", "dim"), (_reading(device.use[-1], "%"), "bold")]]
        use += area(device.use, span, depth, 100, "primary")
        memory = [[("memory ", "dim"), *_memory_bar(device, span - 20)]]
        memory += area(device.memory, span, depth, 100, "accent")
        for left, middle, right in zip(about, use, memory, strict=False):
            lines.append([*fitted(left, side), GAP, *fitted(middle, span), GAP, *right])
    return lines
