"""What a reader of the tables should know besides."""

from __future__ import annotations

from collections.abc import Iterable

from tui_bench.results.cells import Table
from tui_bench.results.job import JobResult
from tui_bench.results.text import counted


def legend(tables: Iterable[Table], best: str = "The best value is bold.") -> list[str]:
    cells = [cell for table in tables for row in table.rows for cell in row]
    entries = {
        "± is the standard deviation.": any(cell.spread is not None for cell in cells),
        best: any(cell.best for cell in cells),
    }
    return [entry for entry, used in entries.items() if used]


def remarks(job: JobResult) -> list[str]:
    found = []
    if job["state"] in ("failed", "skipped", "blocked"):
        cause = f" ({job['cause']})" if job.get("cause") else ""
        found.append(f"{job['state']}{cause}" + (f": {job['reason']}" if job.get("reason") else ""))
    return found + repeat_remarks(job) + list(job.get("warnings") or ())


def repeat_remarks(job: JobResult) -> list[str]:
    repeats = job.get("repeats") or {}
    found = []
    if repeats.get("failed"):
        found.append(f"{counted(repeats['failed'], 'failed repeat')} left out")
    if repeats.get("reached") is False:
        found.append(f"never as tight as `until` asks, in {counted(repeats.get('done') or 0, 'repeat')}")
    return found
