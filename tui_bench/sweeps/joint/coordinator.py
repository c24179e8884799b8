"""What an attached client does for one host of a joint sweep: it carries outputs there, and fetches work."""

import posixpath
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tui_bench.core.errors import HostError, UserError
from tui_bench.core.outcome import FAILED, QUEUED, SUCCEEDED
from tui_bench.core.record import JobView
from tui_bench.core.stand_ins import ELSEWHERE, stands_in
from tui_bench.hosts.access import CONNECTED, UnreachableError, distrusting_replies
from tui_bench.hosts.copying import Delivery, Parcel
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror
from tui_bench.sweeps.joint.progress import Board
from tui_bench.sweeps.selection import positions_by_run

if TYPE_CHECKING:
    from tui_bench.sweeps.joint.sweep import JointSweep

_TICK_SECONDS = 0.1
# What a placeholder takes on from its job, and what more a gatherer is told of it.
_RESULT = ("metrics", "seconds", "cause", "exit_code", "gpu", "tolerated")
_ORIGINAL = (
    *("host", "reason", "why_run", "command", "env", "warnings", "spoiled", "repeats", "attempts"),
    *("started", "ended", "cpu_seconds", "peak_memory_mib", "slurm_id"),
)


class Steward(threading.Thread):
    def __init__(
        self,
        host: Host,
        others: Mapping[str, Host],
        run_ids: Sequence[str],
        board: Board,
        sweep: "JointSweep",
        takes_work: bool,
    ) -> None:
        super().__init__(daemon=True)
        self._host, self._others, self._board, self._sweep = host, others, board, sweep
        self._takes_work = takes_work
        self._run_ids = set(run_ids)
        self._mirror = Mirror(host, run_ids)
        self._waiting: dict[tuple[str, int], JobView] = {}  # placeholders

    def run(self) -> None:
        board, name = self._board, self._host.name
        try:
            while not board.is_stopped and not board.is_complete():
                self._turn()
        except UserError as error:  # Whoever follows its runs reports it.
            with board.lock:
                board.stranded.update(
                    (job["id"], str(error)) for job in self._mirror.jobs() if not stands_in(job)
                )
                board.queued[name] = {}
        except Exception as error:
            board.crash = error
        with board.lock:
            board.busy.discard(name)
            board.fetching.discard(name)
            board.expected.pop(name)

    def _turn(self) -> None:
        board, name, mirror = self._board, self._host.name, self._mirror
        self._adopt_expected()
        if mirror.finished:  # Its answer would come at once.
            time.sleep(_TICK_SECONDS)
        changed = mirror.update(_TICK_SECONDS)
        with board.lock:
            board.post(name, changed)
            board.occupied[name] = bool(mirror.running or mirror.paused or mirror.ahead)
        self._waiting.update({(job["run"], job["position"]): job for job in changed if stands_in(job)})
        self._waiting = {place: job for place, job in self._waiting.items() if job["state"] == QUEUED}
        self._settle_placeholders()
        if board.fail_fast and board.has_failure:
            for run_id, unstarted in positions_by_run(board.queued[name].values()).items():
                self._host.cancel(run_id, unstarted)
        has_fetched = self._takes_work and self._is_idle() and self._fetch_work()
        with board.lock:
            board.fetching.discard(name)
            (board.busy.add if has_fetched or not mirror.finished else board.busy.discard)(name)

    def _adopt_expected(self) -> None:
        """Another client may be moving work too."""
        board, name = self._board, self._host.name
        with board.lock:
            expected = board.expected[name].keys() - self._run_ids
        for run_id in self._sweep.adopt(self._host, were_counted=True).runs if expected else ():
            self._follow(run_id)
        with board.lock:
            now, waits = time.monotonic(), board.expected[name].items()
            board.expected[name] = {
                run: until for run, until in waits if run not in self._run_ids and until > now
            }

    def _follow(self, run_id: str) -> None:
        self._run_ids.add(run_id)
        self._mirror.add(run_id)
        with self._board.lock:
            self._board.busy.add(self._host.name)

    def _is_idle(self) -> bool:
        """Jobs that can never move, such as a gatherer, do not count."""
        name = self._host.name
        if self._board.occupied[name] or any(run["cancelled"] for run in self._mirror.runs.values()):
            return False
        return not any(bundle[0] in self._board.queued[name] for bundle in self._sweep.movable(name))

    def _offer_of(self, other: str) -> list[list[JobView]]:
        """The later half of the bundles that it has not started, as far as they are in one run."""
        queued = self._board.queued[other]
        if not queued or self._others[other].link.state != CONNECTED:
            return []
        bundles = [[queued[job] for job in b] for b in self._sweep.movable(other) if queued.keys() >= {*b}]
        # A last bundle that only waits for another host would go back and forth.
        stay = max(len(bundles) // 2, not self._board.occupied[other])
        return [bundle for bundle in bundles[stay:] if bundle[0]["run"] == bundles[-1][0]["run"]]

    def _fetch_work(self) -> bool:
        board, name = self._board, self._host.name
        with board.lock:
            offers = {other: self._offer_of(other) for other in board.queued if other != name}
            busiest = max(offers, key=lambda other: len(offers[other]), default="")
            bundles = offers.get(busiest)
            if not bundles or board.is_stopped or (board.fail_fast and board.has_failure):
                return False
            board.fetching.add(name)
        positions = [[job["position"] for job in bundle] for bundle in bundles]
        old_id, new_id = bundles[0][0]["run"], self._sweep.next_run_id()
        giver = self._others[busiest].twin(patient=True)  # A reply that is lost would lose the jobs.
        try:
            reply, _ = giver.request("sharing.withdraw", run=old_id, bundles=positions, to=(name, new_id))
        except HostError:
            return False
        finally:
            giver.close()
        ids = [
            [job["id"] for job in bundle] for bundle, was in zip(bundles, reply["taken"], strict=True) if was
        ]
        if ids:
            with board.lock:
                own = {job for job in self._sweep.with_common(ids) if name not in board.ended.get(job, ())}
            self._sweep.queue(self._host, own, new_id, sum(map(len, ids)))
            self._follow(new_id)
        return bool(ids)

    def _settle_placeholders(self) -> None:
        board = self._board
        by_source: dict[str, list[tuple[JobView, JobView]]] = {}
        ends: list[tuple[JobView, str, dict[str, Any]]] = []
        with board.lock:
            for stand_in in self._waiting.values():
                if found := board.ended.get(stand_in["id"]):
                    job = found.get(self._host.name) or next(iter(found.values()))
                    by_source.setdefault(job["host"], []).append((stand_in, job))
                elif stand_in["id"] in board.stranded:
                    ends.append(_lost(stand_in, board.stranded[stand_in["id"]]))
        for source, pairs in by_source.items():
            try:
                ends += self._carry(self._others[source], pairs)
            except UnreachableError:
                continue  # The next turn tries again.
            except UserError as error:
                ends += (
                    _lost(stand_in, f"its outputs could not be carried: {error}") for stand_in, _ in pairs
                )
        for run_id in {stand_in["run"] for stand_in, _, _ in ends}:
            own = [(job["position"], state, outcome) for job, state, outcome in ends if job["run"] == run_id]
            self._host.request("sharing.settle", run=run_id, ends=own)

    def _carry(
        self, source: Host, pairs: Sequence[tuple[JobView, JobView]]
    ) -> list[tuple[JobView, str, dict[str, Any]]]:
        parcels = [_parcels(stand_in, job) if job["state"] in SUCCEEDED else [] for stand_in, job in pairs]
        with distrusting_replies():
            delivery = Delivery(source, self._host, [parcel for own in parcels for parcel in own])
            delivery.deliver()
        ends = []
        for (stand_in, job), own in zip(pairs, parcels, strict=True):
            if missing := next((parcel for parcel in own if parcel not in delivery.contents), None):
                ends.append(_lost(stand_in, f"{missing.path} is no longer on {source.name}"))
                continue
            outcome = {key: job[key] for key in _RESULT if job[key] is not None and job[key] is not False}
            outcome["original"] = {key: job[key] for key in _ORIGINAL}
            outcome["reason"] = f"{ELSEWHERE}{job['state']} on {source.name}"
            outcome["digests"] = {posixpath.join(p.root, p.name): delivery.digests[p] for p in own}
            ends.append((stand_in, job["state"], outcome))
        return ends


def _parcels(stand_in: JobView, job: JobView) -> list[Parcel]:
    """Each output goes where the receiving host's own plan has it."""

    def paths(view: JobView) -> list[str]:
        return [posixpath.normpath(posixpath.join(view["cwd"], name)) for name in view["outputs"]]

    return [
        Parcel(path, *posixpath.split(place))
        for path, place in zip(paths(job), paths(stand_in), strict=False)
    ]


def _lost(stand_in: JobView, why: str) -> tuple[JobView, str, dict[str, Any]]:
    """Its reason lacks the usual start, so that it shows as a failure of this host."""
    return stand_in, FAILED, {"cause": "lost", "reason": why}
