"""Tells this machine from others that share its home folder."""

from __future__ import annotations

import contextlib
import os
import sys
import zlib


def machine_name() -> str:
    """What receipts call this host. A Mac's host name follows the network it is on, so it cannot serve."""
    return f"mac-{_mac_uuid()[:8]}" if sys.platform == "darwin" else os.uname().nodename


def machine_folder() -> str:
    """A name that differs wherever processes could not see each other: containers and allocations too."""
    marks = [
        read_text("/etc/machine-id"),
        _container_layer(),
        *(os.environ.get(name, "") for name in ("SLURM_JOB_ID", "SINGULARITY_CONTAINER")),
    ]
    return f"{machine_name()}-{zlib.crc32(repr(marks).encode()):08x}"


def read_text(path: str) -> str:
    """A small system file, or the empty string where there is none."""
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read().decode(errors="replace").strip()
    return ""


def _container_layer() -> str:
    """A container's writable layer is its own, and outlives a restart."""
    for mount in read_text("/proc/self/mounts").splitlines():
        if mount.split()[1:3] == ["/", "overlay"]:
            return mount.partition("upperdir=")[2].split(",")[0]
    return ""


def _mac_uuid() -> str:
    import ctypes

    uuid = ctypes.create_string_buffer(16)
    ctypes.CDLL(None).gethostuuid(uuid, (ctypes.c_long * 2)(5, 0))
    return uuid.raw.hex()
