"""The legend, failures and warnings that go below the tables."""

from collections.abc import Iterable, Sequence

from tui_bench.core.record import JobRecord
from tui_bench.core.states import BLOCKED, FAILED, SKIPPED
from tui_bench.results.job import SPOILED, name_of, on_several_hosts
from tui_bench.results.tables.cells import Table

MOST_REMARKS = 50  # in an export


def legend(tables: Iterable[Table], *, marked: bool) -> str:
    """Explains the signs that are in use. Plain text is `marked` with * and !, having no bold."""
    cells = [cell for table in tables for row in table.rows for cell in row]
    entries = {
        "± is the standard deviation.": any(cell.spread is not None for cell in cells),
        "* is the best." if marked else "The best value is bold.": any(cell.best for cell in cells),
        "! is spoiled.": marked and any(cell.state == SPOILED for cell in cells),
        "Some peak VRAM was read on the whole device.": any(cell.device_wide for cell in cells),
    }
    return " ".join(entry for entry, used in entries.items() if used)


def remarks(jobs: Sequence[JobRecord]) -> list[tuple[str, str]]:
    """Failures and warnings, each after its job's name."""
    with_host = on_several_hosts(jobs)
    return [
        (name_of(job, with_host), remark)
        for job in jobs
        for remark in (*_why_no_result(job), *job["warnings"])
    ]


def _why_no_result(job: JobRecord) -> list[str]:
    if job["state"] not in (FAILED, SKIPPED, BLOCKED):
        return []
    cause = f" ({job['cause']})" if job["cause"] else ""
    return [f"{job['state']}{cause}" + (f": {job['reason']}" if job["reason"] else "")]
