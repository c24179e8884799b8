"""What `/` means over jobs."""

from collections.abc import Callable
from typing import cast

from tui_bench.core.plan import Scalar
from tui_bench.core.record import JobRecord
from tui_bench.core.states import STATES
from tui_bench.results.job import spelled

EXAMPLE = "seq=128,256   failed   part of a name   !kept"

Test = Callable[[JobRecord], bool]


def job_filter(text: str) -> Test:
    """Every word must hold, but of several states, or several values of one axis, any will do."""
    kinds: dict[str, list[Test]] = {}
    for word in text.split():
        kind, test = _test(word.removeprefix("!"))
        if word.startswith("!"):
            kinds[word] = [_negated(test)] if word != "!" else [test]
        else:
            kinds.setdefault(kind, []).append(test)
    groups = list(kinds.values())
    if len(groups) == 1 and len(groups[0]) == 1:
        return groups[0][0]
    return lambda job: all(any(test(job) for test in tests) for tests in groups)


def _negated(test: Test) -> Test:
    return lambda job: not test(job)


def _test(word: str) -> tuple[str, Test]:
    name, equals, written = word.partition("=")
    if word in STATES:
        return "state=", lambda job: job["state"] == word
    if equals and "[" not in name:
        values = {written, *written.split(",")}

        def has_value(job: JobRecord) -> bool:
            value = job["params"].get(name, cast(Scalar | None, job.get(name)))
            return value is not None and (not written or spelled(value) in values)

        return f"{name}=", has_value
    part = word.casefold()
    return word, lambda job: part in job["id"].casefold() or word in (job["cause"], job["host"], job["run"])
