"""Fills a folder whole or not at all. As `python -c`, it receives the agent's copy on a new host.

So it imports nothing of ours.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Mapping


def fill_once(target: str, fill: Callable[[str], None]) -> None:
    """Unless `target` is there, `fill` is given an empty folder, which then takes its name."""
    if os.path.isdir(target):
        return
    draft = os.path.join(os.path.dirname(target), os.urandom(4).hex())
    os.makedirs(draft)
    try:
        fill(draft)
        os.rename(draft, target)
    except OSError:
        if not os.path.isdir(target):  # Otherwise another client was quicker.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_files(files: Mapping[str, bytes], folder: str) -> None:
    for name, data in files.items():
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)


def _receive(folder: str) -> None:
    print("\n@tui-bench send", flush=True)
    packed = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
    write_files({name: text.encode() for name, text in json.loads(zlib.decompress(packed)).items()}, folder)


if __name__ == "__main__":
    _state_home, _target = sys.argv[1:]
    os.umask(0o077)
    try:
        fill_once(_target, _receive)
    except OSError as _error:
        print(f"\n@tui-bench bad-state {_state_home}: {_error.strerror}")
        sys.exit(1)
