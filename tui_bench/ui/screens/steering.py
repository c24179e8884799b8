"""What the user can do to jobs, from any screen that shows them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import ClassVar

from tui_bench.core.record import JobRecord
from tui_bench.core.states import QUEUED, RUNNING, UNFINISHED, UNSUCCESSFUL
from tui_bench.hosts.host import Host
from tui_bench.results.formatting.text import counted, listed
from tui_bench.ui.keys import Keys, key
from tui_bench.ui.screens.page import Page
from tui_bench.ui.state.link import HostLink
from tui_bench.ui.state.run import WatchedRun

Act = Callable[[Host, WatchedRun, list[int]], int]  # takes positions, and returns how many jobs it touched


class SteeringPage(Page):
    BINDINGS: ClassVar[Keys] = [
        key("c", "cancel", "cancel", "Cancel the job, the marked ones, or the run"),
        key("r", "retry", "retry", "Retry what failed or was cancelled"),
        key("y", "copy", "copy", "Copy the job's command"),
        key("R", "force", "force", "Force: run again even what succeeded"),
        key("t", "top", "front", "Move to the front of the queue"),
        key("p", "pause", "pause", "Pause the host's queue, or resume it"),
    ]

    def targets(self) -> Sequence[JobRecord]:
        return [self.model.job] if self.model.job else []

    def steered(self) -> None:
        """An action has been sent for the targets."""

    async def action_cancel(self) -> None:
        from tui_bench.ui.widgets.dialogs import Confirm

        jobs = [job for job in self.targets() if job["state"] in UNFINISHED]
        running = [job["id"] for job in jobs if job["state"] == RUNNING]

        def cancel(host: Host, run: WatchedRun, positions: list[int]) -> int:
            is_whole = len(positions) >= sum(run.counts[state] for state in UNFINISHED) and len(positions) > 1
            return host.cancel(run.id, None if is_whole else positions)

        def go() -> None:
            self._steer(jobs, cancel, "Cancelled {}.", "Nothing to cancel: it is not queued or running.")

        if running:
            queued = len(jobs) - len(running)
            text = f"{listed(running, 4)} will be stopped."
            text += f"\n{counted(queued, 'queued job')} will be cancelled too." * bool(queued)
            question = Confirm(f"End {counted(len(running), 'running job')}?", text)
            await self.app.push_screen(question, lambda agreed: go() if agreed else None)
        else:
            go()

    def action_retry(self) -> None:
        self._steer(
            [job for job in self.targets() if job["state"] in UNSUCCESSFUL],
            lambda host, run, positions: len(host.retry(run.id, positions)),
            "Queued {} again.",
            "Nothing to retry: it has not failed. R runs a finished job again anyway.",
        )

    def action_force(self) -> None:
        self._steer(
            [job for job in self.targets() if job["state"] not in UNFINISHED],
            lambda host, run, positions: len(host.retry(run.id, positions, force=True)),
            "Queued {} again.",
            "Nothing to force: it has yet to finish.",
        )

    def action_top(self) -> None:
        def top(host: Host, run: WatchedRun, positions: list[int]) -> int:
            host.top(run.id, positions)
            return len(positions)

        jobs = [job for job in self.targets() if job["state"] == QUEUED]
        self._steer(jobs, top, "Moved {} to the front.", "Nothing to move: it is not queued.")

    def action_pause(self) -> None:
        names = {job["host"] for job in self.targets()} or set(self.model.links)
        links = [link for link in self.model.links.values() if link.name in names]
        paused = not all(link.paused for link in links)

        def tell(link: HostLink, _: None) -> None:
            link.wake()
            self.notify(f"Paused {link.name}; running jobs go on." if paused else f"Resumed {link.name}.")

        for link in links:
            link.ask(lambda host: host.pause(paused), partial(tell, link))

    def action_copy(self) -> None:
        if self.model.job:
            self.copy(self.model.job["command"])

    def _steer(self, jobs: Iterable[JobRecord], act: Act, done: str, nothing: str) -> None:
        by_run: dict[WatchedRun, list[int]] = {}
        for job in jobs:
            by_run.setdefault(self.model.run_of(job), []).append(job["position"])
        if not by_run:
            self.notify(nothing, severity="warning")
            return
        # The last run goes first, or its jobs would start in the room that cancelling the first has made.
        for run in sorted(by_run, key=self.model.runs.index):
            self._send(run, by_run[run], act, done)
        self.steered()

    def _send(self, run: WatchedRun, positions: list[int], act: Act, done: str) -> None:
        def tell(count: int) -> None:
            run.link.wake()
            self.notify(done.format(counted(count, "job")))

        run.link.ask(lambda host: act(host, run, positions), tell)
