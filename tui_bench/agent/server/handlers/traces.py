"""The request for many jobs' samples at once, which a report makes."""

from __future__ import annotations

from tui_bench.agent.server.session import Session
from tui_bench.agent.system.logs import log_path
from tui_bench.agent.system.series import read


def series(session: Session, logs: list[str]) -> None:
    """For each log, the columns that hold any reading."""
    paths = [log_path(session.engine.folder.logs, log) for log in logs]
    found = (read(f"{path}.usage", f"{path}.gpus") for path in paths)
    session.reply_from_thread(
        lambda: {"series": [{name: column for name, column in each.items() if any(column)} for each in found]}
    )
