"""NVIDIA cards behind a stand-in for libnvidia-ml.so.1, and `use-gpu`, a job that uses them."""

import argparse
import contextlib
import fcntl
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

CARD = {
    "name": "NVIDIA H100 80GB HBM3",
    "total_mib": 81559,
    "reserved_mib": 500,
    "resting_mib": 4,
    "util_pct": 0,
    "power_w": 70,
    "temp_c": 30,
    "clock_mhz": 1980,
    "mem_clock_mhz": 2619,
    "throttle": 0x1,
}
HOST = -1  # the "device" that holds `count`, `driver` and `fault`


class Nvidia:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.state = self.folder / "state"
        self.env = {"LD_LIBRARY_PATH": str(folder), "PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}"}

    @classmethod
    def build(cls, folder, count=1, old_driver=False):
        from tests.support.parts import need  # `use-gpu` runs this file alone.

        self = cls(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        flags = ["-shared", "-fPIC", "-w", f'-DSTATE="{self.state}"', *["-DOLD"] * old_driver]
        library = self.folder / "libnvidia-ml.so.1"
        subprocess.run([need("gcc"), *flags, Path(__file__).with_name("nvml.c"), "-o", library], check=True)
        job = self.folder / "use-gpu"
        job.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__, str(folder)])} "$@"\n')
        job.chmod(0o755)
        self.state.write_text("")
        self.set(HOST, count=count, driver="590.48.01")
        for index in range(count):
            self.set(index, uuid=self.uuid(index), **CARD)
        return self

    @staticmethod
    def uuid(index):
        return f"GPU-{0xA0 + index:02x}5e1c2d-7f00-4b1e-9c3a-0123456789ab"

    def set(self, index, **values):
        """Changes CARD's keys, `lost` or `hides_process_memory`. None removes a key."""
        with self._lines() as lines:
            starts = tuple(f"{index} {key} " for key in values)
            lines[:] = [line for line in lines if not line.startswith(starts)]
            lines += [f"{index} {key} {value}" for key, value in values.items() if value is not None]

    def fault(self, kind):
        """Makes every call "hang" or "crash", or the start fail with "no-driver". None mends it."""
        self.set(HOST, fault=kind)

    def hold(self, index, pid, mib, kinds="C", owner=None):
        """Lists a process until `owner` ends: by default itself, and with 0 never. 0 MiB unlists it."""
        with self._lines() as lines:
            lines[:] = [line for line in lines if not line.startswith(f"{index} process {pid} ")]
            if mib:
                lines.append(f"{index} process {pid} {pid if owner is None else owner} {mib} {kinds}")

    @contextlib.contextmanager
    def _lines(self):
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lines = self.state.read_text().strip().splitlines()
            yield lines
            draft = self.folder / "draft"
            draft.write_text("\n".join(["", *lines, ""]))
            draft.replace(self.state)


def use_gpu():
    parser = argparse.ArgumentParser(description="Holds memory on the visible GPUs and prints their numbers.")
    parser.add_argument("folder")
    parser.add_argument("--mib", type=float, default=1000)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--device", type=int, help="use this one, whatever the mask")
    parser.add_argument("--host-pid", type=int, help="the pid that the driver lists, as in a container")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="while it runs")
    options = parser.parse_args()
    cards = Nvidia(options.folder)
    by_uuid = {cards.uuid(index): index for index in range(64)}
    entries = os.environ.get("CUDA_VISIBLE_DEVICES", "0") if options.device is None else str(options.device)
    indexes = [int(by_uuid.get(entry, entry)) for entry in entries.split(",")]
    changes = dict(pair.split("=") for pair in options.set)
    for index in indexes:
        cards.set(index, **changes)
        cards.hold(index, options.host_pid or os.getpid(), options.mib, owner=os.getpid())
    print(*indexes, flush=True)
    time.sleep(options.seconds)
    for index in indexes:
        cards.set(index, **{key: CARD.get(key) for key in changes})


if __name__ == "__main__":
    use_gpu()
