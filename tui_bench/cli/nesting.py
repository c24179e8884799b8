"""A job that gives a tui-bench command of its own, as a Makefile or a wrapper script may."""

import os

from tui_bench.core.errors import UserError
from tui_bench.hosts.host import Host


def refuse_to_wait_for_oneself(host: Host) -> None:
    outer = os.environ.get("TUI_BENCH_ATTEMPT", "").partition("/")[0]
    if outer and any(run["id"] == outer and not run["ended"] for run in host.runs()):
        raise UserError(
            f"this command is part of a job of run {outer}, and would wait behind that job for ever. "
            "Give it a queue of its own with another TUI_BENCH_HOME, or use --detach."
        )
