"""Requests about what has ended."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence

from tui_bench.agent.server.call import Call, handles
from tui_bench.agent.store import queries
from tui_bench.agent.system.logs import log_path
from tui_bench.agent.system.series import read
from tui_bench.core import replies, requests
from tui_bench.core.plan import Job
from tui_bench.core.states import SUCCEEDED


@handles(requests.latest)
def latest(call: Call[replies.Places], runs: Sequence[str]) -> None:
    store = call.agent.store
    call.reply({"places": queries.latest(store, list(map(store.get_run, runs)))})


@handles(requests.jobs)
def jobs(call: Call[replies.Jobs], run: str, positions: Sequence[int]) -> None:
    store = call.agent.store
    call.reply({"jobs": list(store.jobs_at(store.get_run(run).number, positions))})


@handles(requests.measurements)
def measurements(
    call: Call[replies.Measurements], runs: Sequence[str], metric: str | None, after: int
) -> None:
    store = call.agent.store
    call.reply(queries.measurements(store, list(map(store.get_run, runs)), metric, after))


@handles(requests.attempts)
def attempts(call: Call[replies.AttemptList], run: str, position: int) -> None:
    store = call.agent.store
    call.reply({"attempts": list(store.results.attempts((store.get_run(run).number, position)))})


@handles(requests.origins)
def origins(call: Call[replies.Origins], runs: Sequence[str]) -> None:
    store, found = call.agent.store, replies.Origins(runs={})
    for run in filter(None, map(store.find_run, runs)):
        plan = run.plan()
        found["runs"][run.id] = {**store.machine(run.number), "profile": plan.profile, "probes": plan.probes}
    call.reply(found)


@handles(requests.series)
def series(call: Call[replies.AllSeries], logs: Sequence[str], every_column: bool) -> None:
    paths = [log_path(call.agent.folder.logs, log) for log in logs]

    def columns(path: str) -> replies.Series:
        found = read(f"{path}.usage", f"{path}.gpus")
        return {name: column for name, column in found.items() if every_column or any(column)}

    call.reply_from_thread(lambda: {"series": list(map(columns, paths))})


@handles(requests.written)
def written(call: Call[replies.Paths], positions: Mapping[str, Sequence[int]]) -> None:
    store = call.agent.store
    paths: dict[str, None] = {}
    for run_id, own in positions.items():
        for _, _, spec, status, _ in store.jobs_at(store.get_run(run_id).number, own):
            job = Job.from_json(json.loads(spec))
            succeeded = json.loads(status)["state"] in SUCCEEDED
            for name in job.written_files():
                if (succeeded and name in job.outputs) or os.path.exists(job.path(name)):
                    paths[job.path(name)] = None
    call.reply({"paths": list(paths)})
