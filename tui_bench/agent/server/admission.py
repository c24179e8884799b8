"""What is found out about the host before a new run is queued. An impossible run is refused here."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tui_bench.agent.queue.engine import Engine
from tui_bench.agent.system import provenance
from tui_bench.core.errors import UserError
from tui_bench.core.plan import read_jobs
from tui_bench.core.protocol import Message

if TYPE_CHECKING:
    from tui_bench.agent.gpus.monitor import Monitor


def examine(
    engine: Engine,
    request: Mapping[str, Any],
    digest: str,
    specs: Sequence[str],
    then: Callable[[Message], None],
) -> None:
    """`then` is given the run's `provenance` and how many `gpus` it may use, or else an `error`."""
    plan, env = request["plan"], request["context"]["env"]
    found: Message = {"gpus": 0}

    def describe() -> Message:
        try:
            if plan["slurm"]:
                from tui_bench.agent.executors.slurm.admission import check

                check(read_jobs(specs), env, engine.folder, digest)
        except UserError as error:
            return {"error": str(error)}
        return {**found, "provenance": provenance.describe(plan["workdir"], env)}

    def go_on() -> None:
        if provenance.is_quick(plan["workdir"]) and not plan["slurm"]:
            then(describe())
        else:
            engine.loop.in_thread(describe, then)

    def count_gpus(monitor: Monitor) -> None:
        try:
            found["gpus"] = _check_gpus(monitor, gpu_jobs, env)
        except UserError as error:
            then({"error": str(error)})
        else:
            go_on()

    gpu_jobs = [] if plan["slurm"] else [spec for spec in specs if '"gpus"' in spec]
    if gpu_jobs:
        engine.gauges.when_ready(env, count_gpus)
    else:
        go_on()


def _check_gpus(monitor: Monitor, specs: Sequence[str], env: Mapping[str, str]) -> int:
    from tui_bench.agent.gpus.masks import visible
    from tui_bench.agent.gpus.request import Request, ShortageError

    seen = set()
    for job in read_jobs(specs) if monitor.devices else ():
        key = repr((job.wanted_gpus(), job.env, job.service and job.service.get("env")))
        if job.wanted_gpus() and not (job.skip or job.elsewhere) and key not in seen:
            seen.add(key)
            try:
                Request.of(job, monitor.devices, env)
            except ShortageError as error:
                raise UserError(
                    f"{job.id}: {error}. Change its `gpus`; `tui-bench gpus` lists the devices."
                ) from None
    return len(visible(monitor.devices, env))
