"""What follows from an attempt's end: the job is done or has failed, or goes round again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tui_bench.agent.keeper.order import Report
from tui_bench.agent.queue.review import result_key
from tui_bench.agent.queue.run import Entry
from tui_bench.agent.queue.scheduler import Scheduler
from tui_bench.agent.store.store import Store
from tui_bench.core.outcome import CANCELLED, DONE, FAILED, QUEUED, SKIPPED, Outcome, warn


def conclude(
    entry: Entry, report: Report, scheduler: Scheduler, store: Store, may_be_kept: Callable[[Entry], bool]
) -> None:
    job, outcome = entry.job, report["outcome"]
    foreseen = outcome.get("cause") == "oom" and bool(job.prune_on_oom)
    if report["state"] == DONE:
        store.save_success(result_key(entry.run.plan, job), report["success"], outcome, job.command)
        if entry.run.seal:
            entry.run.seal.add(job, report["success"])
        if job.repeat:
            _after_repeat(entry, outcome, scheduler)
        else:
            scheduler.move(entry, DONE, outcome)
    elif entry.stopping or report["state"] == CANCELLED:
        outcome.pop("cause", None)
        scheduler.move(
            entry, CANCELLED, {**outcome, "reason": "cancelled while it ran"} if entry.stopping else outcome
        )
    elif foreseen:
        scheduler.move(entry, FAILED, {**outcome, "tolerated": True})
        for other in _at_least_as_large(entry):
            # One that has been measured did fit, and pruning it would hide its result.
            if other.state == QUEUED and not may_be_kept(other):
                scheduler.call_off(other, SKIPPED, pruned_by(entry))
    elif entry.failures < job.retries and not entry.run.halted:
        entry.failures += 1
        again: Outcome = {"reason": f"retry {entry.failures} of {job.retries}, after: {outcome['reason']}"}
        scheduler.move(entry, QUEUED, {**again, "repeats": outcome["repeats"]} if job.repeat else again)
    elif job.repeat and outcome["cause"] != "lost" and "seconds" in outcome:  # It did run.
        _after_failed_repeat(entry, outcome, scheduler, store)
    else:
        scheduler.move(entry, FAILED, outcome)


def pruned_by(failed: Entry) -> str:
    return f"pruned, as {failed.job.id} ran out of memory"


def _after_failed_repeat(entry: Entry, outcome: Outcome, scheduler: Scheduler, store: Store) -> None:
    repeats = outcome["repeats"]
    repeats["failed"] += 1
    key = result_key(entry.run.plan, entry.job)
    last = store.last_success(key) if repeats["done"] else None
    if last:
        why = f"a repeat failed: {outcome['reason']}"
        outcome = {**last.pop("outcome"), "repeats": repeats}
        outcome["warnings"] = list(dict.fromkeys([*outcome.get("warnings", ()), why]))
        store.save_success(key, last, outcome, entry.job.command)
    _after_repeat(entry, outcome, scheduler)


def _after_repeat(entry: Entry, outcome: Outcome, scheduler: Scheduler) -> None:
    from tui_bench.agent.metrics.repeats import describe, is_enough, shortfalls

    rule, repeats = entry.job.repeat, outcome["repeats"]
    assert rule
    entry.rounds += 1
    entry.failures = 0
    # A job that changes its own inputs starts its count afresh each time, so rounds are bounded too.
    if is_enough(repeats, rule) or entry.rounds >= rule["max"]:
        if repeats["done"]:
            outcome["reason"] = describe(repeats, rule)
            warn(outcome, *shortfalls(repeats, rule))
        scheduler.move(entry, DONE if repeats["done"] else FAILED, outcome)
    elif entry.stopping or entry.run.halted:
        scheduler.move(
            entry, CANCELLED, {"reason": f"cancelled; {describe(repeats, rule)}", "repeats": repeats}
        )
    else:
        waiting: Outcome = {"reason": describe(repeats, rule), "repeats": repeats}
        scheduler.move(entry, QUEUED, {**waiting, "log": outcome["log"], "why_run": entry.outcome["why_run"]})


def _at_least_as_large(failed: Entry) -> Iterator[Entry]:
    job = failed.job
    siblings = [entry for entry in failed.run.entries if entry.job.step == job.step]
    sizes = {axis: _sizes([entry.job.params[axis] for entry in siblings]) for axis in job.prune_on_oom}
    for entry in siblings:
        params = entry.job.params
        if all(
            sizes[axis][params[axis]] >= sizes[axis][value] if axis in sizes else params[axis] == value
            for axis, value in job.params.items()
        ):
            yield entry


def _sizes(values: list[Any]) -> dict[Any, float]:
    """Numbers are their own size. Other values are taken to be listed from small to large."""
    try:
        return {value: float(value) for value in values}
    except ValueError:
        return {value: place for place, value in enumerate(dict.fromkeys(values))}
