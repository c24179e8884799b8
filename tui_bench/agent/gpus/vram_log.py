"""Writes a job's samples as `nvidia-smi dmon -s m` lays them out, on any vendor's devices."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tui_bench.agent.gpus.reading import Device, Sample
from tui_bench.agent.system.machine import read_text

_HEADER = "# gpu     fb   bar1   ccpm \n# Idx     MB     MB     MB \n"


class VramLog:
    """A row for each device and second. `fb` is the whole device's memory, at its peak in that second."""

    def __init__(self, path: str, devices: Sequence[Device]) -> None:
        self.warning = ""  # set once the file cannot be written, which must not fail the job
        self._path = path
        self._devices = devices
        self._second_began: float | None = None
        self._peaks: dict[str, float] = {}
        self._write(_HEADER, "w")

    def feed(self, sample: Sample) -> None:
        # Samples that are meant to be a second apart come a little early as often as late.
        if self._second_began is not None and sample.time - self._second_began > 0.95:
            self.flush()
        if self._second_began is None:
            self._second_began = sample.time
        for key, reading in sample.readings.items():
            if reading.mem_used_mib is not None:
                self._peaks[key] = max(reading.mem_used_mib, self._peaks.get(key, 0))

    def flush(self) -> None:
        """Writes the second that is under way. Call it when the job ends."""
        if self._second_began is not None:
            self._write("".join(map(self._row, self._devices)), "a")
        self._second_began, self._peaks = None, {}

    def _row(self, device: Device) -> str:
        used = round(self._peaks[device.id]) if device.id in self._peaks else "-"
        return f"{device.index:5} {used:>6} {'-':>6} {'-':>6} \n"

    def _write(self, text: str, mode: str) -> None:
        try:
            if mode == "w":
                os.makedirs(os.path.dirname(self._path) or ".", exist_ok=True)
            with open(self._path, mode) as file:
                file.write(text)
        except OSError as error:
            self.warning = f"vram_log could not be written to {self._path}: {error.strerror}."


def peak_in(path: str) -> float | None:
    """The sum of each device's highest `fb`, in a log of ours or of `nvidia-smi dmon`, whose columns vary."""
    names: list[str] = []
    peaks: dict[str, float] = {}
    for line in read_text(path).splitlines():
        if line.startswith("#"):
            names = line[1:].split() if "fb" in line.split() else names
            continue
        row = dict(zip(names, line.split()))
        if "gpu" in row and row.get("fb", "").isdecimal():
            peaks[row["gpu"]] = max(float(row["fb"]), peaks.get(row["gpu"], 0))
    return sum(peaks.values()) if peaks else None
