"""What a reader of the tables should know besides."""

from collections.abc import Iterable, Sequence

from tui_bench.agent.outcome import BLOCKED, FAILED, SKIPPED, SUCCEEDED
from tui_bench.results.cells import Table
from tui_bench.results.job import SPOILED, JobResult, name_of, on_several_hosts
from tui_bench.results.text import counted

MOST_REMARKS = 50  # in an export


def legend(tables: Iterable[Table], *, marked: bool) -> str:
    """Explains the signs that are in use. Plain text is `marked` with * and !, having no bold."""
    cells = [cell for table in tables for row in table.rows for cell in row]
    entries = {
        "± is the standard deviation.": any(cell.spread is not None for cell in cells),
        "* is the best." if marked else "The best value is bold.": any(cell.best for cell in cells),
        "! is spoiled.": marked and any(cell.state == SPOILED for cell in cells),
    }
    return " ".join(entry for entry, used in entries.items() if used)


def remarks(jobs: Sequence[JobResult]) -> list[tuple[str, str]]:
    """Failures and warnings, each after its job's name."""
    with_host = on_several_hosts(jobs)
    return [
        (name_of(job, with_host), remark)
        for job in jobs
        for remark in (*_why_no_result(job), *repeat_remarks(job), *(job.get("warnings") or ()))
    ]


def _why_no_result(job: JobResult) -> list[str]:
    if job["state"] not in (FAILED, SKIPPED, BLOCKED):
        return []
    cause = f" ({job['cause']})" if job.get("cause") else ""
    return [f"{job['state']}{cause}" + (f": {job['reason']}" if job.get("reason") else "")]


def repeat_remarks(job: JobResult) -> list[str]:
    """A job with no result has no figure for these to be about."""
    repeats = (job.get("repeats") or {}) if job["state"] in SUCCEEDED else {}
    found = []
    if repeats.get("failed"):
        found.append(f"{counted(repeats['failed'], 'failed repeat')} left out")
    if repeats.get("reached") is False:
        found.append(f"never as tight as `until` asks, in {counted(repeats.get('done') or 0, 'repeat')}")
    return found
