"""The circumstances that a result was measured in, as named lines of text."""

from collections.abc import Sequence

from tui_bench.results.job import JobResult, spelled


def circumstances(job: JobResult) -> dict[str, str]:
    """Those that are known. The command and its environment are the job's own, and not among them."""
    record = job.get("provenance") or {}
    git = record.get("git") or {}
    commit = git.get("commit") and f"{git['commit'][:12]}{' with changes' if git.get('dirty') else ''}"
    facts = {
        "profile": record.get("profile"),
        "host": record.get("host") or job.get("host"),
        "OS": record.get("os"),
        "CPU": record.get("cpu"),
        "GPU": _tally(record.get("gpus") or []),
        "driver": record.get("driver"),
        "git commit": commit,
        "folder": job.get("cwd"),
        **{f"probe {name}": text for name, text in (record.get("probes") or {}).items()},
    }
    return {name: spelled(value) for name, value in facts.items() if value}


def shared_circumstances(jobs: Sequence[JobResult]) -> dict[str, str]:
    """Those on which all jobs agree that know of them."""
    seen: dict[str, set[str]] = {}
    for job in jobs:
        for name, value in circumstances(job).items():
            seen.setdefault(name, set()).add(value)
    return {name: values.pop() for name, values in seen.items() if len(values) == 1}


def _tally(names: list[str]) -> str:
    counts = {name: names.count(name) for name in names}
    return ", ".join(f"{count} × {name}" if count > 1 else name for name, count in counts.items())
