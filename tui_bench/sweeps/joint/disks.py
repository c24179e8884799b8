"""Finds outputs that are one file although two hosts name them, as on a shared home."""

import contextlib
import os
import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tui_bench.core import requests
from tui_bench.core.errors import UserError
from tui_bench.core.plan import Job
from tui_bench.hosts.host import Host


class Clash(NamedTuple):
    first: str
    second: str
    path: str  # on the second host

    def error(self) -> UserError:
        return UserError(
            f"{self.first} and {self.second} share a disk, and both would write {self.path}. "
            "Put {{ host.name }} in the outputs' names or in `workdir`, or share the work with --spread."
        )


def find_clash(jobs: Mapping[Host, Sequence[Job]]) -> Clash | None:
    marker = f".tui-bench-{os.urandom(6).hex()}"
    writers: dict[tuple[str, str], str] = {}
    with contextlib.ExitStack() as markers:
        for host, own in jobs.items():
            paths = [posixpath.split(job.path(name)) for job in own for name in job.written_files()]
            folders = list({folder: None for folder, _ in paths})
            if not folders:
                continue
            reply = host.ask(requests.mark(folders, marker))
            markers.callback(host.ask, requests.unmark(reply["marked"], marker))
            names = dict(zip(folders, reply["names"], strict=True))
            for folder, name in paths:
                if (first := writers.setdefault((names[folder], name), host.name)) != host.name:
                    return Clash(first, host.name, posixpath.join(folder, name))
    return None
