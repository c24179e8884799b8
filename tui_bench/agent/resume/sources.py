"""Which files a job's result is read from, when it has just run and when it is read again."""

from __future__ import annotations

import os

from tui_bench.core.digests import digest_text
from tui_bench.core.plan import Job
from tui_bench.core.protocol import to_json

# These take any text of their shape, so what else a tool says must not reach them unless stdout has nothing.
_GENERIC_PARSERS = ("json", "csv", "table")


def is_judged(job: Job) -> bool:
    return bool(job.parse or job.metrics or job.check)


def reading_of(job: Job) -> str:
    """Changes whenever the same result would be read differently."""
    return digest_text(to_json([job.parse, job.parse_from, job.metrics, job.check])) if is_judged(job) else ""


def keeps_streams_apart(job: Job) -> bool:
    """The log will not do when one stream could split the other's lines, or a warm-up has written to it."""
    return bool((job.parse or (job.warmup and is_judged(job))) and not job.parse_from)


def stream_copies(log: str) -> tuple[str, str]:
    return f"{log}.out", f"{log}.err"


def saved_copy(job: Job, log: str) -> str | None:
    """Where a `parse_from` file is saved when something may overwrite it: another job, or the next repeat."""
    guarded = not job.repeat and any(job.path(job.parse_from) == job.path(name) for name in job.outputs)
    return f"{log}.{digest_text(job.parse_from)[:8]}" if job.parse_from and not guarded else None


def fresh_sources(job: Job, log: str, stdout: str) -> list[list[str]]:
    """`stdout` is where the job's `stdout` file is at present."""
    if job.parse_from:
        is_stdout = job.stdout and job.path(job.parse_from) == job.path(job.stdout)
        return [[stdout if is_stdout else job.path(job.parse_from)]]
    out, err = stream_copies(log)
    out = out if os.path.exists(out) else stdout or out
    both = [err, out] if os.path.exists(err) else [out if job.stdout and job.stderr == job.stdout else log]
    return [[out], both] if job.parse in _GENERIC_PARSERS and os.path.exists(out) else [both]


def stored_sources(job: Job, log: str | None) -> list[list[str]]:
    """Empty when nothing is left to read. With no log, as for adopted files, the outputs stand in."""
    stdout = job.stdout and job.path(job.stdout)
    if job.parse_from:
        path = job.path(job.parse_from)
        copy = saved_copy(job, log or "")
        if log and copy and os.path.exists(copy):
            return [[copy]]
        declared = (job.path(name) + "/" for name in (*job.outputs, *job.inputs))
        return [[path]] if (path + "/").startswith(tuple(declared)) and os.path.isfile(path) else []
    if log and os.path.exists(log):
        return fresh_sources(job, log, stdout)
    return [[stdout]] if stdout else [[job.path(name)] for name in job.outputs if not name.endswith("/")]
