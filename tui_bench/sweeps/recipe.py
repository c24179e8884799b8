"""Spares the planning when a command is given again on this machine and nothing has changed.

A recipe is a digest of all that goes into a self-contained plan. While the agent has a seal for the plan
that the same recipe gave, it can repeat that run, with every job kept, without being sent it.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tui_bench
from tui_bench.core.errors import UserError
from tui_bench.hosts.host import LOCAL, new_run_id, open_host
from tui_bench.profile.reading.catalog import config_path, find_profile
from tui_bench.sweeps.sweep import Share, Sweep


class Repeated(NamedTuple):
    """A run that has ended with every job kept."""

    share: Share
    has_findings: bool  # metrics or warnings, for which its jobs must be fetched


class Recipe:
    def __init__(self, flags: Mapping[str, Any]) -> None:
        """`flags` are all that the command line chose."""
        self._flags = flags
        is_local = set(flags["host_names"]) <= {LOCAL}
        self._host = open_host(LOCAL) if is_local and not flags["force"] else None
        self._digest = self._read() if self._host else ""

    def repeat(self) -> Repeated | None:
        """None if the profile must be planned."""
        if not self._host:
            return None
        run_id, context = new_run_id(), self._host.transport.context()
        with contextlib.suppress(UserError):  # The profile may turn out to name another host.
            reply, _ = self._host.request("repeating.repeat", id=run_id, recipe=self._digest, context=context)
            if reply["jobs"]:
                return Repeated(Share(self._host, run_id, False, reply["jobs"], {}), reply["has_findings"])
        return None

    def leave_with(self, sweep: Sweep) -> None:
        """Tell the agent what this recipe gave, unless a file was saved while it was being planned."""
        if self._host and sweep.is_self_contained and self._read() == self._digest:
            self._host.request("repeating.remember", run=sweep.shares[0].run_id, recipe=self._digest)

    def _read(self) -> str:
        assert self._host
        folder = self._host.transport.default_workdir()
        # Installing again changes the time, even where it leaves the version.
        program = (tui_bench.__version__, os.stat(tui_bench.__file__).st_mtime_ns, sys.executable)
        paths = (find_profile(self._flags["profile_name"]), config_path(os.environ))
        files = [(str(path), _content(path)) for path in paths]
        parts = (program, files, sorted(self._flags.items()), folder, self._host.transport.home())
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _content(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return str(error)
