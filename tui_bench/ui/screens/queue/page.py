"""The queue screen."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.ui.keys import Keys, key
from tui_bench.ui.screens.queue.gauges import DevicesPane
from tui_bench.ui.screens.queue.table import JobTable
from tui_bench.ui.screens.steering import SteeringPage
from tui_bench.ui.state.model import AppModel
from tui_bench.ui.widgets.log.pane import LogPane


class QueuePage(SteeringPage):
    NAME = "queue"
    BINDINGS: ClassVar[Keys] = [key("=", "compare", about="Compare two marked jobs or runs")]

    def __init__(self, model: AppModel) -> None:
        super().__init__(model)
        self._table, self._log, self._gauges = JobTable(model), LogPane(model), DevicesPane(model)

    def body(self) -> ComposeResult:
        yield Container(self._table, self._log, classes="split")
        yield self._gauges

    def update(self) -> None:
        self._table.update(stays=self._log.is_held)
        self._log.show(self.model.job)
        self._gauges.update()

    def targets(self) -> Sequence[JobRecord]:
        if marked := [job for job in self._table.marked.values() if job["host"] in self.model.links]:
            return marked
        return super().targets() or (self._table.shown_jobs(self.model.run) if self.model.run else [])

    def steered(self) -> None:
        self._table.marked = {}
        self._table.redraw()

    def back(self) -> None:
        if self.focused is self._table:
            self._table.clear()
            self.update()
        else:
            self._table.focus()

    def on_rows_moved(self) -> None:
        self._log.show(self.model.job)

    def action_compare(self) -> None:
        from tui_bench.ui.screens.results.comparison import marked_sides, show_comparison

        try:
            show_comparison(self, *marked_sides(self.model, list(self._table.marked.values())))
        except UserError as error:
            self.notify(str(error), severity="warning")
