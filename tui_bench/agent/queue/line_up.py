"""Tiny jobs go to a keeper several at a time, since a round trip and a commit cost as much as such a job.

Those behind the first hold no slot and still show as queued. The keeper gives them back as soon as one job
fails or takes more than a moment, so a line-up never holds up a cancel, a pause or a free slot.
"""

from __future__ import annotations

from tui_bench.agent.queue.run import Entry, Run
from tui_bench.core.outcome import QUEUED

MOST_JOBS = 32
QUICK_SECONDS = 0.01


def can_line_up(entry: Entry) -> bool:
    """Whether its review and its end bear on no other job, so that neither needs the agent in between."""
    job = entry.job
    reviewed_alone = not (
        job.inputs or job.skip_if_missing or job.gather or (job.needs and entry.run.has_company)
    )
    holds_nothing = not (job.gpus or job.service or job.locks or job.exclusive or job.cooldown)
    return (
        reviewed_alone and holds_nothing and not (entry.dependants or entry.groups or job.repeat or job.index)
    )


def restore(run: Run) -> None:
    """Only the first job's row says who was lined up behind it. Their keeper's journal says which began."""
    for first in run.entries:
        for position in first.outcome.pop("lined_up", ()) if first.keeper else ():
            entry = run.entries[position]
            if entry.state == QUEUED and not entry.keeper:
                entry.attempts += 1
                entry.keeper = first.keeper
                entry.outcome = {"log": f"{entry.attempt_name}.log"}
