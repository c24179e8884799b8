"""The app's jobs as `tui-bench report` has them, to export or compare."""

from collections.abc import Callable, Iterable

from tui_bench.core.record import JobView
from tui_bench.core.stand_ins import stands_in
from tui_bench.sweeps.stored import complete
from tui_bench.ui.state.fleet import Fleet


def reported(fleet: Fleet, jobs: Iterable[JobView], *, series: bool = False) -> Callable[[], list[JobView]]:
    """Copies them now. What it returns asks their hosts for the rest, and so is for a lane.

    A job whose host is out of reach goes without its provenance, which is better than no export.
    """
    copies = [dict(job) for job in jobs if not stands_in(job)]
    reachable = {name for name, link in fleet.links.items() if not link.trouble}

    def completed() -> list[JobView]:
        complete([job for job in copies if job["host"] in reachable], series=series)
        return copies

    return completed
