"""How a profile's command becomes a process."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping

# Without --norc, bash reads ~/.bashrc when it takes itself to have been started by sshd.
_OPTIONS = ("--norc", "-euo", "pipefail")


def shell(env: Mapping[str, str]) -> list[str]:
    """The start of an argument list; `-c COMMAND` or a script's path follows."""
    return [_find_bash(env.get("PATH", "")), *_OPTIONS]


def find_executable(name: str, cwd: str, search_path: str) -> str:
    """Where a shell in `cwd` would find `name`, or the empty string."""
    for folder in [""] if "/" in name else search_path.split(":"):
        path = os.path.join(cwd, folder, name)
        if os.access(path, os.X_OK) and os.path.isfile(path):
            return os.path.normpath(path)
    return ""


@functools.lru_cache(maxsize=16)
def _find_bash(search_path: str) -> str:
    found = find_executable("bash", "/", f"{search_path}:/bin:/usr/bin")
    if not found:
        raise FileNotFoundError(2, "jobs need bash, and it is not installed", "bash")
    return found
