"""One sweep whose jobs are divided among hosts, by `on` or by `--spread`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from tui_bench.core import requests
from tui_bench.core.digests import digest_text
from tui_bench.core.errors import UserError
from tui_bench.core.plan import Job, Options
from tui_bench.core.record import Forecast, JobRecord, RunKind
from tui_bench.core.wording import sentence
from tui_bench.hosts.connection import dump
from tui_bench.hosts.host import Host, new_run_id
from tui_bench.hosts.mirror import Mirror
from tui_bench.sweeps.host_plan import Prepared, check_requirements
from tui_bench.sweeps.joint.coordinator import Steward
from tui_bench.sweeps.joint.disks import find_clash
from tui_bench.sweeps.joint.division import Bundle, Links, common_jobs, cut, deal
from tui_bench.sweeps.joint.shared_state import Board
from tui_bench.sweeps.sweep import Share, Sweep

_Part = tuple[str, set[str]]  # a host, and the jobs of one run there


class JointSweep(Sweep):
    """Every host has planned the whole profile, and queues only its own jobs.

    The runs have one `sweep`, by which a later client finds them all.
    """

    def __init__(
        self,
        plans: Mapping[str, Prepared],
        problems: dict[str, UserError],
        asked: Sequence[str],
        spread: bool,
    ) -> None:
        super().__init__(plans, problems)
        self._asked = asked
        self._spread = spread
        self._plan = plans[self._chosen[0]].plan
        self._links = Links(self._plan)
        self._pinned = {job.id: job.on for job in self._plan.jobs if job.on}
        self._places = {job.id: place for place, job in enumerate(self._plan.jobs)}
        self._sweep_id = ""
        self._board = Board(self._plan.fail_fast)
        for name, prepared in plans.items():
            if name not in asked or spread:
                self._check_alike(name, {job.id for job in prepared.plan.jobs})

    def listing(self) -> list[tuple[str, Job, Forecast]]:
        everything = {(name, job.id): (job, told) for name, job, told in super().listing()}
        own = sorted(
            ((n, job) for n, jobs in self._parts() for job in jobs), key=lambda e: self._places.get(e[1], 0)
        )
        listing = [(name, *everything[name, job]) for name, job in own]
        # A host's dry run covers the whole plan, so it expects to run the jobs that another host keeps.
        to_run = {job.id for _, job, told in listing if told.action == "run" and not _only_follows(told)}
        changing = self._links.with_dependants(to_run & self._links.jobs.keys())
        kept = Forecast("keep", sentence({"kind": "unchanged"}), "unchanged", None)
        return [
            (name, job, kept if _only_follows(told) and job.id not in changing else told)
            for name, job, told in listing
        ]

    def drop(self, problems: Mapping[str, UserError]) -> None:
        super().drop(problems)
        if not self._chosen or not problems.keys().isdisjoint(self._pinned.values()):
            super().drop(dict.fromkeys(self.plans, next(iter(problems.values()))))

    def submit(self) -> None:
        found = self._on_each(lambda each: each.host.ask(requests.find_sweep(self._key(each)))["runs"])
        under_way = [run for runs in found.values() for run in runs]
        self._sweep_id = under_way[0]["sweep"] if under_way else new_run_id()
        placed = self._attach() if under_way else set()
        if under_way and self.problems:
            return  # What seems to be missing may be on a host that is out of reach.
        parts = self._parts()
        if not self._spread:
            self._refuse_clash(parts)
        for name, own in parts:
            if missing := {job for job in own if ("" if self._spread else name, job) not in placed}:
                self.queue(self.plans[name].host, missing, self.next_run_id())

    def queue(self, host: Host, own: Collection[str], run_id: str, taken_over: int = 0) -> None:
        prepared = self.plans[host.name]
        options: Options = {**prepared.options, "sweep": self._key(prepared)}
        kind: RunKind = "spread" if self._spread else "profile"
        plan = cut(prepared.plan, own, self._pinned)
        host.submit(plan, options, kind, alone=True, run_id=run_id, sweep=self._sweep_id)
        self.needs_a_client |= len(plan.jobs) > len(own)
        host.ask(requests.explain_waits(run_id))
        forecast = self._forecasts.get(host.name, {})
        self.shares.append(Share(host.twin(), run_id, False, len(own), forecast, taken_over))

    def next_run_id(self) -> str:
        return f"{self._sweep_id}-{new_run_id()[1:5]}" if self.shares else self._sweep_id

    def adopt(self, host: Host, were_counted: bool = False) -> Mirror:
        """Take on the runs that another client has queued for this sweep."""
        known = {share.run_id for share in self.shares}
        run_ids = (run["id"] for run in host.runs() if run["sweep"] == self._sweep_id)
        mirror = Mirror(host, (each for each in run_ids if each not in known))
        mirror.update()
        for run_id in mirror.runs:
            count = sum(not job["elsewhere"] for job in mirror.jobs(run_id))
            self.shares.append(Share(host.twin(), run_id, True, count, {}, count * were_counted))
        return mirror

    def tend(self) -> None:
        self._board.open(self.plans)
        for name, prepared in self.plans.items():
            run_ids = [share.run_id for share in self.shares if share.host.name == name]
            hosts = {other: each.host.twin(patient=False) for other, each in self.plans.items()}
            takes_work = self._spread and name in self._asked
            Steward(prepared.host.twin(patient=True), hosts, run_ids, self._board, self, takes_work).start()

    def stop(self) -> None:
        self._board.is_stopped = True

    @property
    def is_complete(self) -> bool:
        return self._board.is_complete()

    def in_order(self, jobs: list[JobRecord]) -> list[JobRecord]:
        return sorted(jobs, key=lambda job: self._places.get(job["id"], 0))

    def movable(self, host: str) -> list[Bundle]:
        """The bundles of which that host has finished nothing."""
        return list(filter(self._kept(host).isdisjoint, self._bundles))

    def with_common(self, bundles: Iterable[Bundle]) -> set[str]:
        return self._links.with_prerequisites((job for bundle in bundles for job in bundle), self._copied)

    @property
    def _chosen(self) -> list[str]:
        return [name for name in self._asked if name in self.plans]

    @cached_property
    def _gathering(self) -> set[str]:
        """Jobs that wait for results from every host. They run on the first."""
        gatherers = (job.id for job in self._plan.jobs if job.gather)
        return self._links.with_dependants(gatherers) - self._pinned.keys()

    @cached_property
    def _common(self) -> set[str]:
        return common_jobs(self._links, self._links.jobs.keys() - self._pinned.keys() - self._gathering)

    @cached_property
    def _copied(self) -> set[str]:
        """Each host runs the common jobs for itself, unless they would write the same files."""
        jobs = {self.plans[name].host: self._jobs(name, self._common) for name in self._chosen}
        return set() if find_clash(jobs) else self._common

    @cached_property
    def _bundles(self) -> list[Bundle]:
        fixed = self._pinned.keys() | self._gathering | self._common
        return self._links.bundles(self._links.jobs.keys() - fixed)

    def _parts(self) -> list[_Part]:
        first = self._chosen[0]
        own = {name: {job for job, on in self._pinned.items() if on == name} for name in self.plans}
        if not self._spread:
            for name in self._chosen:
                own[name] |= {job.id for job in self.plans[name].plan.jobs if not job.on}
            return [part for part in own.items() if part[1]]
        self.foresee()
        # Work moves out of these runs, so whatever must stay, or must see it end, has a run of its own.
        own[first] |= self._gathering | (self._common - self._copied)
        hands = deal(self._bundles, {name: self._kept(name) for name in self._chosen})
        dealt = [(name, self.with_common(hand)) for name, hand in hands.items()]
        return [part for part in (*dealt, *own.items()) if part[1]]

    def _attach(self) -> set[tuple[str, str]]:
        """Returns each job that is queued somewhere: with its host, and with none."""
        mirrors = [self.adopt(prepared.host) for prepared in self.plans.values()]
        jobs = (job for mirror in mirrors for job in mirror.jobs() if not job["elsewhere"])
        return {(host, job["id"]) for job in jobs for host in (job["host"], "")}

    def _check(self, name: str) -> None:
        forecast = self._forecasts.get(name, {})
        is_chosen = name in self._asked
        may_run = {
            job
            for job, told in forecast.items()
            if told.action == "run" and self._pinned.get(job, name if is_chosen else None) == name
        }
        prepared = self.plans[name]
        wanted = [r for r in prepared.requirements if (is_chosen if r.jobs is None else may_run & {*r.jobs})]
        check_requirements(prepared.host, wanted)

    def _check_alike(self, name: str, ids: set[str]) -> None:
        if odd := ids ^ self._links.jobs.keys():
            raise UserError(
                f"{self._chosen[0]} and {name} plan different jobs, such as {min(odd)}, so they cannot share "
                "a sweep. Give the axes the same values on both, as with --sweep."
            )

    def _refuse_clash(self, parts: Sequence[_Part]) -> None:
        if len(self._chosen) < 2:
            return
        for name, own in parts:
            placeholders = (job for job in cut(self.plans[name].plan, own, {}).jobs if job.elsewhere)
            if (
                several := next((job for job in placeholders if job.id not in self._pinned), None)
            ) is not None:
                raise UserError(
                    f"a job on {name} waits for {several.id}, which runs on every --host. "
                    "Give one host at a time, or add --spread."
                )
        if clash := find_clash({self.plans[name].host: self._jobs(name, own) for name, own in parts}):
            raise clash.error()

    def _jobs(self, host: str, ids: Collection[str]) -> list[Job]:
        return [job for job in self.plans[host].plan.jobs if job.id in ids]

    def _kept(self, host: str) -> set[str]:
        """The jobs that this host has finished, or of which it has some repeats."""
        forecast = self._forecasts.get(host, {}).items()
        return {job for job, told in forecast if told.action == "keep" or told.reason_kind == "repeats"}

    def _key(self, prepared: Prepared) -> str:
        """The same for the same command."""
        jobs = [job.to_json() for job in prepared.plan.jobs]
        about = [
            prepared.plan.source,
            prepared.plan.files,
            prepared.options,
            sorted(self._asked),
            self._spread,
        ]
        return digest_text(dump([about, jobs]).decode())


def _only_follows(told: Forecast) -> bool:
    return told.reason_kind == "follows"
