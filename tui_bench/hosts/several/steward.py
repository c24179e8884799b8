"""What an attached client does for one host of a joint sweep: it carries outputs there, and fetches work."""

import posixpath
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tui_bench.agent.errors import HostError, UserError
from tui_bench.agent.outcome import FAILED, QUEUED, SUCCEEDED, UNFINISHED
from tui_bench.agent.stand_ins import ELSEWHERE, stands_in
from tui_bench.agent.views import JobView
from tui_bench.hosts.access import CONNECTED, UnreachableError
from tui_bench.hosts.copying import Delivery, Parcel
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror
from tui_bench.hosts.selection import positions_by_run

if TYPE_CHECKING:
    from tui_bench.hosts.several.joint import JointSweep

_TICK_SECONDS = 0.1


class Board:
    """What the stewards, a thread each, know together. Hold `lock` to read or write it."""

    def __init__(self, fail_fast: bool) -> None:
        self.lock = threading.Lock()
        self.fail_fast = fail_fast
        self.ended: dict[str, dict[str, JobView]] = {}  # by job id, then host
        self.queued: dict[str, dict[str, JobView]] = {}  # not yet started; by host, then job id
        self.busy: set[str] = set()  # hosts that have work
        self.fetching: set[str] = set()
        self.stranded: dict[str, str] = {}  # jobs of hosts that cannot be followed any more, and why not
        self.has_failure = False
        self.is_stopped = False
        self.crash: Exception | None = None

    def open(self, hosts: Iterable[str]) -> None:
        self.queued = {host: {} for host in hosts}
        self.busy = set(self.queued)

    def is_complete(self) -> bool:
        if self.crash:
            raise self.crash
        with self.lock:
            return not self.fetching and (self.is_stopped or not self.busy)

    def post(self, host: str, changed: Iterable[JobView]) -> None:
        for job in changed:
            self.queued[host].pop(job["id"], None)
            if stands_in(job):
                continue
            if job["state"] not in UNFINISHED:
                self.ended.setdefault(job["id"], {})[host] = dict(job)
                self.has_failure |= job["state"] == FAILED
            elif job["state"] == QUEUED and not job["attempts"]:
                self.queued[host][job["id"]] = job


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

    def _turn(self) -> None:
        board, name, mirror = self._board, self._host.name, self._mirror
        if mirror.finished:  # Its answer would come at once.
            time.sleep(_TICK_SECONDS)
        changed = mirror.update(_TICK_SECONDS)
        with board.lock:
            board.post(name, changed)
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

    def _is_idle(self) -> bool:
        """Jobs that wait for another host do not count."""
        mirror, queued = self._mirror, self._board.queued[self._host.name]
        if (
            mirror.paused
            or mirror.ahead
            or mirror.running
            or any(r["cancelled"] for r in mirror.runs.values())
        ):
            return False
        return not any(bundle[0] in queued for bundle in self._sweep.movable(self._host.name))

    def _fetch_work(self) -> bool:
        """Takes the later half of what the busiest host has not started."""
        board, name = self._board, self._host.name
        with board.lock:
            offers = {
                other: [
                    [queued[job] for job in bundle]
                    for bundle in self._sweep.movable(other)
                    if queued.keys() >= {*bundle}
                ]
                for other, queued in board.queued.items()
                if other != name and queued and self._others[other].link.state == CONNECTED
            }
            busiest = max(offers, key=lambda other: len(offers[other]), default="")
            if not offers.get(busiest) or board.is_stopped or (board.fail_fast and board.has_failure):
                return False
            board.fetching.add(name)
        run_id = offers[busiest][-1][0]["run"]
        bundles = [
            bundle for bundle in offers[busiest][len(offers[busiest]) // 2 :] if bundle[0]["run"] == run_id
        ]
        positions = [[job["position"] for job in bundle] for bundle in bundles]
        giver = self._others[busiest].twin(patient=True)  # A reply that is lost would lose the jobs.
        try:
            taken = giver.request("sharing.withdraw", run=run_id, bundles=positions, to=name)[0]["taken"]
        except HostError:
            return False
        finally:
            giver.close()
        ids = [[job["id"] for job in bundle] for bundle, was in zip(bundles, taken, strict=True) if was]
        if ids:
            with board.lock:
                own = {job for job in self._sweep.with_common(ids) if name not in board.ended.get(job, ())}
            self._mirror.add(self._sweep.queue(self._host, own))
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
        delivery = Delivery(source, self._host, [parcel for own in parcels for parcel in own])
        delivery.deliver()
        ends = []
        for (stand_in, job), own in zip(pairs, parcels, strict=True):
            if missing := next((parcel for parcel in own if parcel not in delivery.contents), None):
                ends.append(_lost(stand_in, f"{missing.path} is no longer on {source.name}"))
                continue
            outcome = {
                key: job[key] for key in ("metrics", "seconds", "cause", "exit_code", "gpu") if job[key]
            }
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
