"""Two lists of results, or one across an axis, as rows with a verdict each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tui_bench.agent.errors import UserError, suggest
from tui_bench.agent.interval import centre
from tui_bench.agent.outcome import FAILED, KEPT, SUCCEEDED
from tui_bench.agent.plan import Scalar
from tui_bench.results.compare import pairs
from tui_bench.results.compare.change import change, ratio_of, risk_per_row
from tui_bench.results.compare.differences import Difference, differences
from tui_bench.results.job import SPOILED, JobResult, Measured, doubt, metrics_of, samples_of
from tui_bench.results.text import listed
from tui_bench.results.units import conversion

Verdict = Literal["better", "worse", "same", "unsure"]
# What the interval rests on: separate processes, samples from inside one, or nothing.
Basis = Literal["repeats", "samples", "single"]
Samples = tuple[list[float], list[float]]  # before, and after

_SAME_WITHIN = 0.05


@dataclass
class Row:
    job: str
    against: str
    metric: str
    labels: dict[str, Scalar]
    unit: str | None
    better: str | None
    before: float
    after: float
    counts: tuple[int, int]
    basis: Basis
    ratio: float | None  # after / before
    interval: tuple[float, float] | None = None
    verdict: Verdict = "unsure"
    note: str = ""
    regression: bool = False  # worse by more than `fail_over`


@dataclass
class Comparison:
    names: tuple[str, str]  # of the two sides
    rows: list[Row]
    differences: list[Difference]
    left_out: dict[str, str]  # job or metric: why it has no row
    broken: list[str]  # jobs that succeeded before and failed after
    fail_over: float | None

    @property
    def margin(self) -> float:
        """A change that is surely smaller than this counts as `same`."""
        return self.fail_over or _SAME_WITHIN

    @property
    def regressed(self) -> bool:
        """Whether `--fail-over` should exit 1."""
        return self.fail_over is not None and bool(self.broken or any(row.regression for row in self.rows))


def compare(
    before: Sequence[JobResult],
    after: Sequence[JobResult],
    *,
    names: tuple[str, str] = ("A", "B"),
    metrics: Sequence[str] = (),
    fail_over: float | None = None,
) -> Comparison:
    """Jobs pair by step and axes. Without `metrics`, all that a table shows are compared."""
    pairing = pairs.between(before, after)
    if not pairing.pairs:
        raise UserError(
            f"{names[0]} and {names[1]} have no job in common. Jobs pair by their step and axes.\n"
            f"  {names[0]} has: {listed(pairing.only_before)}\n  {names[1]} has: {listed(pairing.only_after)}"
        )
    return _judge(pairing, names, metrics, fail_over, "")


def compare_across(
    jobs: Sequence[JobResult],
    axis: str,
    *,
    baseline: str | None = None,
    metrics: Sequence[str] = (),
    fail_over: float | None = None,
) -> Comparison:
    """Every other value of the axis (or `host`) against the baseline, which is by default its first."""
    values = pairs.values_of(jobs, axis)
    baseline = values[0] if baseline is None else baseline
    if baseline not in values:
        raise UserError(f"the axis '{axis}' has no value '{baseline}'. {suggest(baseline, values)}")
    names = (f"{axis}={baseline}", f"{axis}={listed([value for value in values if value != baseline], 4)}")
    pairing = pairs.across(jobs, axis, baseline)
    if not pairing.pairs:
        raise UserError(
            f"no two jobs differ only in '{axis}', so there is nothing to compare.\n"
            f"  {names[0]} has: {listed(pairing.only_before)}\n"
            f"  the others have: {listed(pairing.only_after)}"
        )
    return _judge(pairing, names, metrics, fail_over, axis)


def _judge(
    pairing: pairs.Pairing, names: tuple[str, str], metrics: Sequence[str], fail_over: float | None, axis: str
) -> Comparison:
    left_out = dict.fromkeys(pairing.only_before, f"only in {names[0]}")
    left_out |= dict.fromkeys(pairing.only_after, f"not in {names[0]}")
    result = Comparison(names, [], [], left_out, [], fail_over)
    sound = []
    for pair in pairing.pairs:
        old, new = pair.before["state"], pair.after["state"]
        if old in SUCCEEDED and new in SUCCEEDED:
            sound.append(pair)
        elif old in SUCCEEDED and new == FAILED:
            result.broken.append(pair.name)
        else:
            left_out[pair.name] = new if old in SUCCEEDED else f"{old} in {names[0]}"

    sides = [pair.before for pair in sound], [pair.after for pair in sound]
    _check_names(metrics, [*sides[0], *sides[1]])
    if not metrics and not any(metrics_of(job) for side in sides for job in side):
        metrics = ["seconds"]
    entries = []
    for pair in sound:
        olds, news = (_chosen(job, metrics) for job in (pair.before, pair.after))
        matches = pairs.matched(olds, news, loosely=bool(axis))
        entries += [(pair, *_row(pair, *match, names)) for match in matches]
        paired = {id(found) for match in matches for found in match}
        for own, why in ((olds, f"only in {names[0]}"), (news, f"not in {names[0]}")):
            left_out |= {f"{pair.name} {_title(found)}": why for found in own if id(found) not in paired}
    if not entries and not result.broken:
        raise _nothing_in_common(result, sides)

    risk = risk_per_row(sum(row.basis != "single" for _, row, _ in entries))
    for pair, row, samples in entries:
        _give_verdict(row, pair, samples, risk, result)
        result.rows.append(row)
    result.differences = differences(sound, axis)
    return result


def _check_names(metrics: Sequence[str], jobs: Sequence[JobResult]) -> None:
    known = {found["name"]: None for job in (jobs if metrics else ()) for found in pairs.figures(job)}
    for name in metrics:
        if jobs and name not in known:
            raise UserError(f"these results have no metric '{name}'. They have: {listed(list(known), 30)}.")


def _chosen(job: JobResult, metrics: Sequence[str]) -> list[Measured]:
    return [m for m in pairs.figures(job) if (m["name"] in metrics if metrics else not m.get("detail"))]


def _title(metric: Measured) -> str:
    return " ".join(map(str, (metric["name"], *(metric.get("labels") or {}).values())))


def _nothing_in_common(result: Comparison, sides: Iterable[Sequence[JobResult]]) -> UserError:
    first, second = result.names
    lines = [f"{first} and {second} have no metric in common."]
    for name, jobs in zip(result.names, sides, strict=True):
        if jobs:
            lines.append(
                f"  {name} has: {listed(list({_title(m): None for j in jobs for m in _chosen(j, ())}))}"
            )
    if len(lines) == 1:
        lines = [f"no job succeeded in both {first} and {second}."]
        lines.append(f"  {listed([f'{job} ({why})' for job, why in result.left_out.items()])}")
    return UserError("\n".join(lines))


def _row(pair: pairs.Pair, old: Measured, new: Measured, names: tuple[str, str]) -> tuple[Row, Samples]:
    factor = conversion(new.get("unit"), old.get("unit"))
    if factor is None:
        raise UserError(
            f"{_title(new)} of {pair.name} has different units: {old.get('unit') or 'none'} in {names[0]}, "
            f"{new.get('unit') or 'none'} in {names[1]}. Choose other metrics with --metric."
        )
    if {old.get("better"), new.get("better")} == {"higher", "lower"}:
        raise UserError(
            f"{_title(new)} of {pair.name} is better {old['better']} in {names[0]}, but {new['better']} in "
            f"{names[1]}. Correct `better` in the profile, or choose other metrics with --metric."
        )
    before, after = (samples if len(samples := samples_of(m)) > 1 else [m["value"]] for m in (old, new))
    after = [sample * factor for sample in after]
    repeated = old.get("repeats") and new.get("repeats")
    if repeated and pair.before["id"] == pair.after["id"]:
        before, after = _apart(before, after)
    counts = len(before), len(after)
    row = Row(
        job=pair.name,
        against=pair.before["id"],
        metric=new["name"],
        labels=dict(new.get("labels") or {}),
        unit=old.get("unit"),
        better=new.get("better") or old.get("better"),
        before=centre(before),
        after=centre(after),
        counts=counts,
        basis="single" if min(counts) < 2 else "repeats" if repeated else "samples",
        ratio=ratio_of(centre(before), centre(after)),
    )
    return row, (before, after)


def _give_verdict(row: Row, pair: pairs.Pair, samples: Samples, risk: float, comparison: Comparison) -> None:
    if _is_one_measurement(pair, samples):
        row.note = "kept, so not measured again (run with --force first)"
    if row.note or row.basis == "single":
        return
    row.interval, sign = change(*samples, risk, row.better)
    if SPOILED in (doubt(pair.before), doubt(pair.after)):
        row.note = SPOILED
    elif sign and not row.better:
        row.note = "changed, but neither way is better"
    elif sign:
        row.verdict = "better" if (sign > 0) == (row.better == "higher") else "worse"
        if row.verdict == "worse" and comparison.fail_over is not None:
            row.regression = row.ratio is None or abs(row.ratio - 1) > comparison.fail_over
    elif row.interval and max(abs(bound - 1) for bound in row.interval) <= comparison.margin:
        row.verdict = "same"


def _is_one_measurement(pair: pairs.Pair, samples: Samples) -> bool:
    """A kept job has the log of the run that measured it."""
    logs = [(job.get("host"), job.get("log")) for job in (pair.before, pair.after)]
    if samples[0] != samples[1]:
        return False
    if all(log for _, log in logs):
        return logs[0] == logs[1]
    return KEPT in (pair.before["state"], pair.after["state"])


def _apart(before: list[float], after: list[float]) -> Samples:
    """Raising `repeat` adds to a stored result, and only what was added is new."""
    shared = min(len(before), len(after))
    if len(before) == len(after) or before[:shared] != after[:shared] or len(set(before[:shared])) < 2:
        return before, after
    return (before, after[shared:]) if len(after) > shared else (before[shared:], after)
