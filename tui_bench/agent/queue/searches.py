"""Carries out what a search's method picks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tui_bench.agent.queue.run import Entry, OpenSearch
from tui_bench.agent.queue.scheduler import Scheduler, closure
from tui_bench.agent.search import METHODS
from tui_bench.agent.search.trial import Trial
from tui_bench.core.states import DORMANT, UNFINISHED
from tui_bench.core.status import result_of


def pick(search: OpenSearch, scheduler: Scheduler) -> None:
    """Queue the next candidates with what they need, or else end the search."""
    candidates = search.candidates
    tried = [(place, candidates[place]) for place in search.tried]
    trials = [Trial(place, e.state, result_of(e.status).get("metrics", ())) for place, e in tried]
    for place in METHODS[search.spec["method"]](search.spec["settings"], search.params, trials):
        if candidates[place].state == DORMANT:
            search.tried.append(place)
            candidates[place].picked = len(search.tried)
            scheduler.wake(_with_prerequisites([candidates[place]]))
    is_over = all(candidates[place].state not in UNFINISHED for place in search.tried)
    if candidates and is_over and search not in scheduler.due:
        scheduler.leave_untried(candidates)
        entries = candidates[0].run.entries
        wanted = _with_prerequisites(entry for entry in entries if entry.search and entry.state == DORMANT)
        scheduler.leave_untried(entry for entry in entries if entry not in wanted)


def _with_prerequisites(candidates: Iterable[Entry]) -> set[Entry]:
    """Another search's candidates are left to that search."""

    def dormant_before(entry: Entry) -> Iterator[Entry]:
        return (other for other in entry.prerequisites() if other.state == DORMANT and not other.search)

    return closure(set(candidates), dormant_before)
