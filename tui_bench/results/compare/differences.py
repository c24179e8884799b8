"""What else differed between the jobs compared: the likely causes of a change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tui_bench.core.record import JobRecord
from tui_bench.results.compare.pairs import Pair
from tui_bench.results.job import axis_value
from tui_bench.results.provenance import provenance_fields

_TERM = re.compile(r"-[^\s=]+[ \t]+[^\s\-|&;<>]\S*|\S+")  # A flag stays with its value.


class Difference(NamedTuple):
    name: str
    before: str  # empty when absent
    after: str
    jobs: int


def differences(pairs: Iterable[Pair], axis: str = "") -> list[Difference]:
    """The commonest first. What differs only by the compared axis's own value is left out."""
    tally = Counter(found for pair in pairs for found in _between(pair.before, pair.after, axis))
    return [Difference(*found, count) for found, count in tally.most_common()]


def _between(before: JobRecord, after: JobRecord, axis: str) -> Iterator[tuple[str, str, str]]:
    old_value, new_value = (axis_value(job, axis) for job in (before, after))

    def follows(old: str, new: str) -> bool:
        return old == new or (bool(old_value) and old.replace(old_value, new_value) == new)

    # A saved report may leave all of these out, which must not count as a difference.
    if not all(job.get("provenance") or job["command"] or job["env"] for job in (before, after)):
        return
    old_facts, new_facts = _facts(before), _facts(after)
    for name in old_facts | new_facts:
        old, new = old_facts.get(name, ""), new_facts.get(name, "")
        if not follows(old, new) and name != axis:
            yield name, old, new

    old_terms, new_terms = (_TERM.findall(job["command"]) for job in (before, after))
    gone = list((Counter(old_terms) - Counter(new_terms)).elements())
    added = list((Counter(new_terms) - Counter(old_terms)).elements())
    for term in list(gone) if old_value else ():
        if (expected := term.replace(old_value, new_value)) in added:
            gone.remove(term)
            added.remove(expected)
    if gone or added:
        yield "command", " ".join(gone), " ".join(added)
    elif old_terms != new_terms and not old_value:
        yield "command", before["command"], after["command"]


def _facts(job: JobRecord) -> dict[str, str]:
    facts = provenance_fields(job)
    # A probe that reads an axis is recorded as name[axis=value], but is one fact for one job.
    bare = Counter(name.partition("[")[0] for name in facts)
    facts = {
        name if bare[short := name.partition("[")[0]] > 1 else short: text for name, text in facts.items()
    }
    return facts | {f"${name}": value for name, value in job["env"].items()}
