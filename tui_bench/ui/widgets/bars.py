"""The bars above and below every screen. A click on one of their words presses its key."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.strip import Strip
from textual.widget import Widget

from tui_bench.core.states import FAILED, RUNNING, STATES, SUCCEEDED, UNFINISHED
from tui_bench.hosts.access import CONNECTED
from tui_bench.results.formatting.phrases import clock
from tui_bench.ui.line import GAP, Line, Piece, apart, bar, joined, width_of
from tui_bench.ui.state.link import CONNECTING, HostLink
from tui_bench.ui.state.model import AppModel
from tui_bench.ui.theme import styles_of
from tui_bench.ui.wording import tally

PAGES = ("launch", "queue", "job", "results")

_LATE = ("turn(1)", "zoom", "add", "hosts")  # Every screen has these hints, so they are dropped first.

Button = tuple[Line, str]  # with its key, if it has one


class ButtonBar(Widget):
    ALLOW_SELECT = False
    _lines: Sequence[Sequence[Button]] = ()

    def draw(self, width: int) -> Sequence[Sequence[Button]]:
        raise NotImplementedError

    def redraw(self) -> None:
        if (lines := self.draw(self.size.width)) != self._lines:
            self._lines = lines
            self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        pieces = (piece for buttons in self._lines[y : y + 1] for line, _ in buttons for piece in line)
        return styles_of(self.app).strip(tuple(pieces), self.size.width, "page" if y else "bar")

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for line, key in self._lines[event.y]:
            if 0 <= x < width_of(line) and key:
                self.app.simulate_key(key)
            x -= width_of(line)


class Hints(ButtonBar):
    """The keys that work just now, as many as fit. Help and quit always stay, at the right."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(
            self, lambda screen: self.redraw() if screen.is_active else None
        )

    def draw(self, width: int) -> list[list[Button]]:
        own: dict[str, Button] = {}
        lasting: dict[str, Button] = {}
        for _, binding, _, _ in self.screen.active_bindings.values():
            if binding.show:
                group = lasting if binding.action in ("help", "quit") else own
                group.setdefault(binding.action, _hint(binding))
        buttons = []
        width -= sum(width_of(line) for line, _ in lasting.values())
        for _, button in sorted(own.items(), key=lambda pair: pair[0] in _LATE):
            if width_of(button[0]) > width:
                break
            buttons.append(button)
            width -= width_of(button[0])
        return [[*buttons, ([(" " * width, "")], ""), *lasting.values()]]


def _hint(binding: Binding) -> Button:
    name = (binding.key_display or binding.key).split()[0]
    return [(f" {name}", "key"), (f" {binding.description} ", "")], binding.key


class TopBar(ButtonBar):
    """The screens, the hosts, and how far the work has got."""

    def __init__(self, model: AppModel, page: str) -> None:
        super().__init__()
        self._model, self._page = model, page

    def draw(self, width: int) -> list[list[Button]]:
        buttons: list[Button] = [([(" tui-bench ", "bold")], "")] if width >= 100 else []
        for number, page in enumerate(PAGES, 1):
            roles = ("chosen", "chosen") if page == self._page else ("key", "")
            buttons.append(([(f" {number}", roles[0]), (f" {page.title()} ", roles[1])], str(number)))
        room = width - sum(width_of(line) for line, _ in buttons) - 1
        links = sorted(self._model.links.values(), key=lambda link: link.state == CONNECTED)
        hosts = joined(_host(link, wordy=True) for link in links)
        if width_of(hosts) >= room:
            hosts = joined(_host(link, wordy=False) for link in links)
        buttons.append(([(" " * max(1, room - width_of(hosts)), ""), *hosts], "H"))
        return [buttons, [([(" ", ""), *self._progress(width - 2)], "")]]

    def _progress(self, width: int) -> Line:
        if lost := next((link for link in self._model.links.values() if link.trouble), None):
            return apart([(" ".join(lost.trouble.split()), "failed")], [("H", "key"), (" hosts", "")], width)
        runs = self._model.current_runs()
        counts = {state: sum(run.counts[state] for run in runs) for state in STATES}
        if not (total := sum(counts.values())):
            return [("Nothing is queued.", "dim")] if self._model.has_heard else []
        ended = total - sum(count for state, count in counts.items() if state in UNFINISHED)
        left = self._model.seconds_left()
        time: Line = [] if left is None else [(f"about {clock(left)} left", "")]
        progress: Line = [(f"{ended:,}/{total:,}", "bold")]
        text = joined([progress, tally(counts), time])
        if width_of(text) > width - 14:
            text = joined([progress, tally(counts, wordy=False), time])
        started = sum(job["progress"]["fraction"] for run in runs for job in run.running if job["progress"])
        good = sum(counts[state] for state in SUCCEEDED)
        segments: dict[str, float] = {
            "done": good,
            FAILED: counts[FAILED],
            "cancelled": ended - good - counts[FAILED],
        }
        segments[RUNNING] = started
        length = max(8, min(width // 3, width - width_of(text) - 2))
        return [*bar(((count / total, role) for role, count in segments.items()), length), GAP, *text]


def link_state(link: HostLink) -> Piece:
    if link.state == CONNECTED:
        return ("‖ paused", "warning") if link.paused else (f"● {CONNECTED}", "done")
    return (f"◌ {CONNECTING}", "warning") if link.state == CONNECTING else (f"✗ {link.state}", "failed")


def _host(link: HostLink, wordy: bool) -> Line:
    text, role = link_state(link)
    return [(f"{link.name} ", "bold"), (text if wordy or role != "done" else text[0], role)]
