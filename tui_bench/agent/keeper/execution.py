"""Runs a job's commands: its warm-ups, the one that counts, and its `finally`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tui_bench.agent.keeper.ending import outcome_of
from tui_bench.agent.keeper.order import Order
from tui_bench.agent.keeper.recorder import Recorder
from tui_bench.agent.keeper.resources import Premises
from tui_bench.agent.keeper.streams import Streams
from tui_bench.agent.resume.outputs import Output, create
from tui_bench.agent.resume.sources import keeps_streams_apart, stream_copies
from tui_bench.agent.system.processes import MARKER
from tui_bench.agent.system.shell import Launch, in_shell, without_shell
from tui_bench.core.outcome import CANCELLED, FAILED, Outcome, failure
from tui_bench.core.plan import Job

if TYPE_CHECKING:
    from tui_bench.agent.keeper.leased_gpus import GpuWatch

FINALLY_SECONDS = 600.0
_NO_PAGERS = dict.fromkeys(("PAGER", "GIT_PAGER", "SYSTEMD_PAGER"), "cat")  # Nobody is there to press q.
_LONGEST_ARGUMENT = 30_000  # characters; Linux allows an argument 128 KiB
# Opening one of these by name would empty the log if the log itself were the stream.
_STREAM_NAMES = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


class Execution:
    def __init__(self, job: Job, order: Order, premises: Premises) -> None:
        self.partial_stdout = job.stdout and Output(job, job.stdout).shelf("partial")
        self.kills_before: str | None = None
        self._job = job
        self._stdout_file: int | None = None
        self._log = order["log"]
        self._attempt = order["attempt"]
        self._premises = premises
        self._env = premises.environment({**_NO_PAGERS, **job.env} if job.tty else job.env)
        self._env.update(order.get("env", ()), PWD=job.cwd)
        self._env[MARKER] = self._attempt

    def start_service(self) -> Outcome:
        from tui_bench.agent.keeper.service import ServiceError

        try:
            service = self._premises.serve(self._job, f"{self._log}.service", f"{self._attempt} service")
        except ServiceError as error:
            self._premises.stop_service()
            return failure("invalid", str(error))
        self._env["PORT"] = service.port
        return {}

    def run(self, recorded: bool = True) -> Outcome:
        job, premises = self._job, self._premises
        if premises.supervisor.stop_requests:
            return failure("lost", "it was stopped before it started")
        launches = self._enter(job.command)
        streams = self._open_streams()
        watch = self._watch_gpus() if recorded and premises.gpus else None
        recorder = Recorder(premises.journal, self._log if recorded else "", watch, premises.service)
        try:
            ending = premises.supervisor.run(launches, self._env, streams, job.timeout, recorder)
        finally:
            write_error = streams.close()
            self._rescue_stdout()
            usage = watch.stop() if watch else None
        self.kills_before = recorder.kills_before
        outcome = outcome_of(ending, job.timeout)
        if usage:
            outcome.update(usage)
        elif premises.gpus and job.wanted_gpus():
            turns = ", and GPU jobs run one at a time" if premises.gpus.leases else ""
            outcome["warnings"] = [f"no GPU can be seen on this host, so none is sampled{turns}"]
        elif job.vram_log:
            outcome["warnings"] = [f"{job.vram_log} was not written, as the step has no `gpus`"]
        if premises.service and not premises.supervisor.stop_requests and not premises.service.has_lasted():
            outcome.update(failure("invalid", premises.service.obituary("while the job ran")))
            premises.stop_service()
        if write_error and "cause" not in outcome:
            outcome.update(failure("invalid", f"its output could not be written: {write_error.strerror}"))
        return outcome

    def run_finally(self, state: str, exit_code: int | None) -> Outcome:
        supervisor = self._premises.supervisor
        env = {
            **self._env,
            "TUI_BENCH_STATE": CANCELLED if supervisor.stop_requests and state == FAILED else state,
            "TUI_BENCH_EXIT_CODE": "" if exit_code is None else str(exit_code),
        }
        launches = self._enter(self._job.finally_command)
        streams = Streams(create(self._log, afresh=False), piped=True)
        try:
            recorder = Recorder(self._premises.journal)
            ending = supervisor.run(
                launches, env, streams, FINALLY_SECONDS, recorder, supervisor.stop_requests
            )
        finally:
            streams.close()
        return outcome_of(ending, FINALLY_SECONDS)

    def _rescue_stdout(self) -> None:
        """A job that begins by emptying its results folder takes the unfinished `stdout` file with it."""
        file, self._stdout_file = self._stdout_file, None
        if file is not None:
            with open(file, "rb") as written:
                if not os.path.exists(self.partial_stdout):
                    with open(create(self.partial_stdout), "wb") as again:
                        again.writelines(iter(lambda: written.read(1 << 20), b""))

    def _watch_gpus(self) -> GpuWatch | None:
        from tui_bench.agent.keeper.leased_gpus import GpuWatch

        tenancy = self._premises.gpus
        assert tenancy
        for lease in tenancy.leases:
            lease.sign(self._attempt.partition("/")[0], self._job.id)
        return GpuWatch(tenancy, self._job, self._log) if tenancy.devices else None

    def _enter(self, command: str) -> list[Launch]:
        job = self._job
        try:
            os.chdir(job.cwd)
        except FileNotFoundError:
            os.makedirs(job.cwd, exist_ok=True)
            os.chdir(job.cwd)
        if len(command) > _LONGEST_ARGUMENT:
            with open(create(f"{self._log}.sh"), "wb") as file:
                file.write(os.fsencode(command))
            return [in_shell(self._env, f"{self._log}.sh")]
        shell = in_shell(self._env, "-c", command)
        direct = None if job.tty else without_shell(command, job.cwd, self._env)
        # Opening any other file could block, as a FIFO does, before there is a process to cancel.
        return [direct, shell] if direct and (not direct.stdout or direct.stdout in job.outputs) else [shell]

    def _open_streams(self) -> Streams:
        job = self._job
        piped = "/" in job.command and any(name in job.command for name in _STREAM_NAMES)
        apart = keeps_streams_apart(job)
        if not (job.stdout or job.stderr or apart):
            return Streams(create(self._log, afresh=False), tty=job.tty, piped=piped)
        out, err = stream_copies(self._log)
        # A `stdout` file serves as the copy, unless the next repeat is going to replace it.
        needs_copy = apart and bool(job.repeat or not job.stdout)
        stdout = [self.partial_stdout] * bool(job.stdout) + [out] * needs_copy
        if job.stdout and job.stderr == job.stdout:
            stderr = stdout
        else:
            stderr = [err] * apart + [job.path(job.stderr)] * bool(job.stderr)
        files = {path: create(path) for path in dict.fromkeys([*stderr, *stdout])}
        if job.stdout:
            self._stdout_file = os.open(self.partial_stdout, os.O_RDONLY)
        copies = [files[path] for path in stdout], [files[path] for path in stderr]
        return Streams(create(self._log, afresh=False), *copies, tty=job.tty, piped=piped)
