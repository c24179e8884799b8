"""What the job table says of a job or a run, and which columns there is room for."""

from collections.abc import Mapping, Sequence

from tui_bench.core.metric import Metric
from tui_bench.core.record import JobRecord
from tui_bench.core.states import DONE, FAILED, KEPT, RUNNING
from tui_bench.core.wording import ELSEWHERE
from tui_bench.results.formatting.text import padded
from tui_bench.results.formatting.units import amount
from tui_bench.results.job import SPOILED, spelled
from tui_bench.ui.line import GAP, Line, apart, bar, fitted, joined, text_width, width_of
from tui_bench.ui.state.run import WatchedRun
from tui_bench.ui.wording import (
    PLACEHOLDER,
    devices,
    headline,
    moment,
    reason_after,
    shown_state,
    state_of,
    tally,
    time_of,
)

_TITLES = ("state", "step", "parameters", "on", "time", "result", "VRAM", "!")
_STATE, _STEP, _PARAMETERS, _PLACE, _TIME, _RESULT, _VRAM, _WARNINGS = range(len(_TITLES))
_RIGHT = (_TIME, _VRAM)
_RESULT_WIDTH = 14  # at least; it takes what is left
_WIDEST_STEP = 24
_WIDEST_PADDED = 16
_HEADLINE = ""  # the key of the metric's figure, among the axes' names
# When room is short, these columns give way in turn, down to these widths.
_SACRIFICES = ((_PARAMETERS, 18), (_STEP, 10), (_PLACE, 0), (_VRAM, 0), (_PARAMETERS, 8))
_CHANGING = ("state", "reason", "seconds", "attempts", "ended")


class Columns:
    """Widths only grow, so that the table holds still as it scrolls."""

    def __init__(self) -> None:
        self._needs = [0] * len(_TITLES)
        self._values: dict[str, int] = {}  # the width of each axis's values, so that they line up
        self._bare_parameters = 0  # the width that they need without their names
        self._widths = list(self._needs)
        self._is_bare = False
        self._lines: dict[object, Line] = {}  # those in view

    def lay_out(self, jobs: Sequence[JobRecord], width: int, with_host: bool) -> tuple[Line, list[Line]]:
        """The heading, and a line for each job. Only those that have changed or come into view are made."""
        stamps = [(id(job), with_host, *map(job.get, _CHANGING), id(job["gpu"])) for job in jobs]
        before = self._widths, self._is_bare, dict(self._values)
        for job, stamp in zip(jobs, stamps, strict=True):
            if stamp not in self._lines:
                self._make_room(job, with_host)
        self._fit(width)
        known = self._lines if (self._widths, self._is_bare, self._values) == before else {}
        self._lines = {
            stamp: (job["state"] != RUNNING and known.get(stamp)) or self._job_line(job, with_host)
            for job, stamp in zip(jobs, stamps, strict=True)
        }
        titles = list(_TITLES)
        if self._is_bare and len(axes := {tuple(job["params"]) for job in jobs if job["params"]}) == 1:
            titles[_PARAMETERS] = " ".join(padded(name, self._values[name]) for name in axes.pop()).rstrip()
        return self._line([[(title, "dim bold")] for title in titles]), list(self._lines.values())

    def _make_room(self, job: JobRecord, with_host: bool) -> None:
        metric = headline(job)
        texts = {name: spelled(value) for name, value in job["params"].items()}
        for name, text in (texts | {_HEADLINE: _figure(metric) if metric else ""}).items():
            self._values[name] = max(self._values.get(name, 0), min(text_width(text), _WIDEST_PADDED))
        for place, cell in enumerate(_cells(job, with_host, self._values)):
            if need := width_of(cell):
                self._needs[place] = max(self._needs[place], need, len(_TITLES[place]))
        self._bare_parameters = max(
            self._bare_parameters, width_of(_parameters(job, self._values, named=False))
        )

    def _job_line(self, job: JobRecord, with_host: bool) -> Line:
        cells = _cells(job, with_host, self._values)
        cells[_PARAMETERS] = _parameters(job, self._values, named=not self._is_bare)
        cells[_RESULT] = _result(job, self._widths[_RESULT], self._values[_HEADLINE])
        return self._line(cells)

    def _fit(self, width: int) -> None:
        widths = self._widths = list(self._needs)
        widths[_STATE] = max(widths[_STATE], len("▶ running"))
        widths[_TIME] = max(widths[_TIME], len("999 ms"))
        widths[_STEP] = min(widths[_STEP], _WIDEST_STEP)
        widths[_RESULT] = _RESULT_WIDTH

        def lack() -> int:
            return sum(each + 2 for each in widths if each) - 2 - width

        self._is_bare = lack() > 0
        if self._is_bare and widths[_PARAMETERS]:
            widths[_PARAMETERS] = max(self._bare_parameters, len(_TITLES[_PARAMETERS]))
        for place, least in _SACRIFICES:
            if lack() > 0:
                widths[place] = least and min(widths[place], max(least, widths[place] - lack()))
        widths[_RESULT] = max(0, widths[_RESULT] - lack())

    def _line(self, cells: Sequence[Line]) -> Line:
        sized = enumerate(zip(cells, self._widths, strict=True))
        return joined(fitted(cell, width, place in _RIGHT) for place, (cell, width) in sized if width)


def run_line(run: WatchedRun, is_open: bool, width: int) -> Line:
    name: Line = [("▾ " if is_open else "▸ ", "dim"), (run.about["profile"], "bold")]
    name += [(f"  {run.id} on {run.link.name}  {moment(run.about['queued'])}", "dim")]
    counts = tally(run.counts)
    if width_of(name) + width_of(counts) >= width:
        counts = tally(run.counts, wordy=False)
    return apart(name, counts, width)


def _cells(job: JobRecord, with_host: bool, widths: Mapping[str, int]) -> list[Line]:
    slurm = job["slurm_id"] and f"Slurm {job['slurm_id']}"
    state = shown_state(job)
    warnings = len(job["warnings"]) or job["spoiled"]
    return [
        [state_of(state)],
        [(job["step"], "")],
        _parameters(job, widths, named=True),
        [(" ".join(filter(None, [job["host"] * with_host, slurm, devices(job)])), "")],
        [(time_of(job), "dim" if state in (KEPT, PLACEHOLDER) else "")],
        [],
        [(amount((job["gpu"] or {}).get("peak_vram_mib"), "MiB"), "")],
        [(f"!{warnings:d}" if warnings else "", "warning")],
    ]


def _parameters(job: JobRecord, widths: Mapping[str, int], named: bool) -> Line:
    if job["step"] == "add" and not job["params"]:
        return [(" ".join(job["command"][:200].split())[:60], "")]
    pairs = (
        [(f"{name}=" * named, "dim"), (padded(spelled(value), widths[name]), "")]
        for name, value in job["params"].items()
    )
    return joined(pairs, (" ", ""))


def _figure(metric: Metric) -> str:
    return amount(metric["value"], metric["unit"], 4)


def _result(job: JobRecord, width: int, figure_width: int) -> Line:
    state = shown_state(job)
    if state == RUNNING:
        return _progress(job, width)
    if state == PLACEHOLDER:
        return [(job["reason"].removeprefix(ELSEWHERE), "dim")]
    if metric := headline(job):
        value = padded(_figure(metric), figure_width, right=True)
        name = " ".join([metric["name"], *map(spelled, list(metric["labels"].values())[:1])])
        line: Line = [(value, SPOILED if job["spoiled"] else "bold")]
        return [*line, (f" {name}", "dim")] if width >= width_of(line) + min(len(name), 8) else line
    if state == FAILED:
        return [(reason_after(job["cause"] or FAILED, job), FAILED)]
    if state == DONE or job["reason_kind"] == "in_turn":
        return []
    # Slurm's id has a column, and here would push out why the job is pending.
    return [(job["reason"].replace(f" in Slurm as {job['slurm_id']}", ""), "dim")]


def _progress(job: JobRecord, width: int) -> Line:
    repeats = job["repeats"]["done"] if job["repeats"] else 0
    notes = [
        f"attempt {job['attempts']}" * (job["attempts"] > 1 and not repeats),
        f"repeat {repeats + 1}" * bool(repeats),
    ]
    note: Line = [(" ".join(filter(None, notes)), "dim")]
    if not (progress := job["progress"]):
        return note
    length = max(4, min(20, width - 5, width // 2 + 3))
    share: Line = [(f" {progress['fraction']:4.0%}", RUNNING), GAP, (f"{progress['label']} ", "dim")]
    line = [*bar([(progress["fraction"], RUNNING)], length), *share, *note]
    return line if width_of(line) <= width + 1 or width > 40 else line[: -len(note) - 2]
