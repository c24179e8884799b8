"""What a bisect found, as text and as JSON."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tui_bench.core.interval import centre, deviation
from tui_bench.results.bisect.trail import Finding, Step
from tui_bench.results.formatting.grid import Strip, draw, with_spreads
from tui_bench.results.formatting.text import Paint, counted, listed, paragraph, unpainted
from tui_bench.results.formatting.units import notation, percent_change

ROLES = {"good": "best", "bad": "failed", "skipped": "dim", None: ""}


class Subject(NamedTuple):
    """The metric that was searched. A search on failure has none."""

    name: str
    unit: str | None = None
    better: str | None = None


def as_json(
    finding: Finding, subject: Subject | None = None, full_names: Mapping[str, str] = {}
) -> dict[str, object]:
    """`full_names` has the whole hash for a commit's short one."""

    def full(name: str | None) -> str | None:
        return name and full_names.get(name, name)

    def told(step: Step | None) -> dict[str, object] | None:
        return {**step._asdict(), "first": full(step.first), "last": full(step.last)} if step else None

    return {
        "format": 1,
        "outcome": finding.outcome,
        "reason": finding.reason,
        "last_good": full(finding.last_good),
        "first_bad": full(finding.first_bad),
        "skipped": [full(point.name) for point in finding.points if point.side == "skipped"],
        "between": list(map(full, finding.between)),
        "metric": subject and subject._asdict(),
        "ends": told(finding.ends),
        "step": told(finding.step),
        "points": [
            {
                **vars(point),
                "name": full(point.name),
                "value": centre(point.samples) if subject and point.samples else None,
            }
            for point in finding.points
        ],
        "runs": finding.runs,
        "reused": finding.reused,
    }


def as_text(
    finding: Finding, subject: Subject | None = None, *, width: int = 100, paint: Paint = unpainted
) -> str:
    points = finding.points
    strips = [
        Strip("point", [point.name for point in points], names_row=True),
        Strip("side", [point.side or "–" for point in points], [ROLES[point.side] for point in points]),
        *([_values(finding, subject)] if subject else []),
        Strip("runs", [str(len(point.samples) + point.failures) for point in points], right=True),
    ]
    if subject and any(point.failures for point in points):
        strips.append(Strip("failed", [str(point.failures) for point in points], right=True))
    strips.append(Strip("why", [point.reason for point in points], ["dim"] * len(points)))
    lines = [*draw(strips, width, paint), ""]
    lines += paragraph(_conclusion(finding), width, paint, "header")
    for sentence in _evidence(finding, subject):
        lines += paragraph(sentence, width)
    reused = f", and {finding.reused:,} reused (--force makes them again)" if finding.reused else ""
    lines.append(paint(f"{counted(finding.runs, 'run')} made{reused}.", "dim"))
    return "\n".join(lines) + "\n"


def _values(finding: Finding, subject: Subject) -> Strip:
    chosen = notation([centre(point.samples) for point in finding.points if point.samples], subject.unit)

    def figure(samples: Sequence[float]) -> tuple[str, str]:
        spread = deviation(samples)
        return (
            chosen.show(centre(samples)) if samples else "–",
            "" if spread is None else chosen.show_spread(spread),
        )

    texts = with_spreads([figure(point.samples) for point in finding.points])
    return Strip(subject.name, texts, unit=chosen.unit, right=True)


def _conclusion(finding: Finding) -> str:
    if finding.outcome == "no change":
        return f"Cannot tell. {finding.reason}"
    pair = f"Last good: {finding.last_good}. First bad: {finding.first_bad}."
    if finding.outcome == "unconfirmed":
        return f"Not confirmed. {pair} {finding.reason}"
    if finding.between:
        return (
            f"{pair} The range between them could not be split: {listed(finding.between)}. {finding.reason}"
        )
    return pair


def _evidence(finding: Finding, subject: Subject | None) -> Iterator[str]:
    ends, step = finding.ends, finding.step
    if not subject or not ends:
        return
    yield from (_told(found, subject) for found in dict.fromkeys((step, ends)) if found and found.ratio)
    if finding.outcome == "no change":
        yield "The change may be smaller than the noise: allow more repeats, or use a quieter machine."
    elif ends.ratio and subject.better and (ends.ratio > 1) == (subject.better == "higher"):
        yield "This is an improvement: 'bad' only means like the last point."
    confirmed = finding.outcome in ("found", "range")
    if confirmed and step and step.interval and ends.interval:
        size, whole = ([abs(math.log(bound)) for bound in found] for found in (step.interval, ends.interval))
        if max(size) < min(whole) or min(size) > max(whole):
            yield "The step is not the whole difference between the ends, so there are other changes too."


def _told(step: Step, subject: Subject) -> str:
    low, high = map(percent_change, step.interval or ())
    return (
        f"{step.first} → {step.last}: {subject.name} {percent_change(step.ratio or 1)} "
        f"(95% interval {low} to {high}, {counted(step.rounds, 'round')})."
    )
