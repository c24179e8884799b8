"""The end of a headless run: the results, then each failure with its cause and last lines."""

from collections.abc import Iterator, Sequence

from tui_bench.agent.outcome import FAILED
from tui_bench.agent.protocol import Message
from tui_bench.agent.text import decode, plain
from tui_bench.agent.views import JobView
from tui_bench.cli.output import columns, command_for, count_states, duration, paint, tally
from tui_bench.hosts.host import Host
from tui_bench.results.exports import render
from tui_bench.results.text import counted, printable, shortened

_MOST_ROWS = 40
_MOST_LISTED = 10  # failures, and warnings
_LAST_LINES = 10


def summary(host: Host, run: Message, jobs: Sequence[JobView]) -> Iterator[str]:
    yield render("table", jobs, width=columns(), paint=paint, max_rows=_MOST_ROWS)
    yield from _warnings(host, run, jobs)
    yield from failures(host, jobs)
    yield f"{tally(count_states(jobs))} in {duration(run['ended'] - run['queued'])}"
    if len(jobs) > _MOST_ROWS:
        yield paint(f"Every row: {command_for(host.name, 'report', run['id'])}", "dim")


def failures(host: Host, jobs: Sequence[JobView]) -> Iterator[str]:
    failed = [job for job in jobs if job["state"] == FAILED]
    for job in failed[:_MOST_LISTED]:
        yield paint("failed ", "failed") + printable(f"{job['id']} ({job['cause']}): {job['reason']}")
        lines = _last_lines(host, job["log"]) if job["log"] else []
        yield from (f"  {paint('|', 'dim')} {shortened(line.expandtabs(), 400)}" for line in lines)
        if lines:
            yield f"  Whole log: {command_for(host.name, 'logs', job['run'], job['id'])}"
        else:
            yield f"  It printed nothing. Its command: {shortened(printable(job['command'].strip()), 400)}"
        yield ""
    if len(failed) > _MOST_LISTED:
        rest = command_for(host.name, "status", failed[-1]["run"], "--state", "failed")
        yield f"… and {counted(len(failed) - _MOST_LISTED, 'more failure')}: {rest}\n"


def _warnings(host: Host, run: Message, jobs: Sequence[JobView]) -> Iterator[str]:
    by_text: dict[str, list[str]] = {}
    for job in jobs:
        for warning in job["warnings"]:
            by_text.setdefault(warning, []).append(job["id"])
    for warning, names in list(by_text.items())[:_MOST_LISTED]:
        others = f" and {counted(len(names) - 1, 'other')}" if len(names) > 1 else ""
        yield f"{paint('warning', 'warning')} {printable(names[0])}{others}: {printable(warning)}"
    if len(by_text) > _MOST_LISTED:
        rest = command_for(host.name, "status", run["id"])
        yield f"… and {counted(len(by_text) - _MOST_LISTED, 'more warning')}: {rest}"
    if by_text:
        yield ""


def _last_lines(host: Host, log: str) -> list[str]:
    text = plain(decode(host.read_log(log, -(1 << 14)).data)).strip("\n")
    return text.split("\n")[-_LAST_LINES:] if text else []
