"""The app's jobs as `tui-bench report` has them, to export or compare."""

from collections.abc import Callable, Iterable

from tui_bench.core.record import JobRecord
from tui_bench.ui.state.model import AppModel


def reported(
    model: AppModel, jobs: Iterable[JobRecord], *, series: bool = False
) -> Callable[[], list[JobRecord]]:
    """Copies them now. What it returns asks their hosts for the rest, and so is for a worker.

    A job whose host is out of reach goes without its provenance, which is better than no export.
    """
    copies = [job.copy() for job in jobs if not job["elsewhere"]]
    reachable = {name for name, link in model.links.items() if not link.trouble}

    def completed() -> list[JobRecord]:
        model.client.add_details([job for job in copies if job["host"] in reachable], series=series)
        return copies

    return completed
