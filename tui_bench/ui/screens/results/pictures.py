"""The grid and the chart, which show the table's chosen metric over the same two axes."""

from collections.abc import Sequence

from textual.containers import Horizontal
from textual.geometry import Size

from tui_bench.core.record import JobRecord
from tui_bench.results.tables.cells import Table
from tui_bench.results.tables.slices import sliced, varying
from tui_bench.ui.line import Line, placard
from tui_bench.ui.screens.results.chart import chart
from tui_bench.ui.screens.results.heat import heat
from tui_bench.ui.widgets.pane import Sheet

_MOST_ROWS = 20_000


class Pictures(Horizontal):
    def __init__(self) -> None:
        self._grid, self._chart = Sheet(self._draw_grid, "Grid"), Sheet(self._draw_chart, "Chart")
        super().__init__(self._grid, self._chart)
        self._table = Table("", [], [])
        self._jobs: Sequence[JobRecord] = ()
        self._figure: int | None = None
        self._axes: list[int] = []  # across, down, then those that are folded away
        self._order: list[str] = []  # their keys, as the user last had them
        self._by_state = False

    def show(self, table: Table, jobs: Sequence[JobRecord], column: int) -> None:
        self._table, self._jobs, self._figure = table, jobs, None

        def rank(place: int) -> tuple[int, bool, int]:
            """Unless the user has chosen, numbers go before names and many values before few."""
            name, values = table.columns[place].key, {row[place].value for row in table.rows[:1000]}
            has_names = any(isinstance(value, (str, bool)) for value in values)
            return [*self._order, name].index(name), has_names, -len(values)

        self._axes = sorted(varying(table), key=rank)
        self.choose(column)

    def choose(self, column: int) -> None:
        """A column that names rows leaves the metric as it was."""
        columns, before = self._table.columns, self._figure
        if columns and not columns[column].names_row:
            self._figure = column
        elif before is None:
            self._figure = next((place for place, each in enumerate(columns) if not each.names_row), None)
        if before is None or before != self._figure:
            self._redraw()

    def turn_axis(self, turn: int) -> None:
        """Put the next axis in this place. With only two, they change places."""
        turn = min(turn, max(0, len(self._axes) - 2))
        self._axes[turn:] = self._axes[turn + 1 :] + self._axes[turn : turn + 1]
        self._order = [self._table.columns[place].key for place in self._axes]
        self._redraw()

    def toggle_states(self) -> None:
        self._by_state = not self._by_state
        self._redraw()

    def _redraw(self) -> None:
        self._grid.redraw()
        self._chart.redraw()

    def _draw_grid(self, room: Size) -> list[Line]:
        if self._figure is None or self._obstacle():
            return self._blank(self._grid, room)
        by_state = self._by_state or not self._table.columns[self._figure].is_figure
        part = sliced(self._table, self._axes[:2], self._figure, by_state)
        step = self._table.columns[self._figure].step
        self._grid.caption(
            f"Grid · {f'{step} state'.strip() if by_state else self._metric(self._figure)}", part.note
        )
        return heat(self._table, self._axes[:2], self._figure, part, self._jobs if by_state else None, room)

    def _draw_chart(self, room: Size) -> list[Line]:
        if self._figure is None or self._obstacle():
            return self._blank(self._chart, room)
        part = sliced(self._table, self._axes[:2], self._figure)
        better, along = self._table.columns[self._figure].better, self._table.columns[self._axes[0]].title
        notes = filter(None, [part.note, better and f"{better} is better"])
        self._chart.caption(f"Chart · {self._metric(self._figure)} by {along}", " · ".join(notes))
        return chart(self._table, self._axes[:2], self._figure, part, room)

    def _metric(self, figure: int) -> str:
        unit = self._table.notation(figure).unit
        return self._table.columns[figure].title + f" ({unit})" * bool(unit)

    def _obstacle(self) -> str:
        if len(self._table.rows) > _MOST_ROWS:
            return "Too many rows to draw. / narrows them."
        return "" if self._axes else "This needs an axis with several values."

    def _blank(self, sheet: Sheet, room: Size) -> list[Line]:
        sheet.caption(sheet.name or "")
        return placard(self._obstacle(), room.width)
