"""One attempt at a job, in its keeper: claim the outputs, run, judge, and accept or reject what was left."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass

from tui_bench.agent import processes
from tui_bench.agent.journal import Journal, Notes, Report
from tui_bench.agent.outcome import DONE, FAILED, Outcome, Success, failure
from tui_bench.agent.outputs import Output, OutputError, Outputs, create
from tui_bench.agent.plan import Job
from tui_bench.agent.resume import complete, digests_of
from tui_bench.agent.shell import shell
from tui_bench.agent.sources import fresh_sources, is_judged, saved_copy, stream_copies
from tui_bench.agent.stamps import shortcut_of
from tui_bench.agent.streams import Streams
from tui_bench.agent.supervisor import GRACE_SECONDS, Ending, Supervisor

DURABLE_SECONDS = 1.0  # Syncing costs more than running a shorter job again after a power cut.
FINALLY_SECONDS = 600.0
_LONGEST_ARGUMENT = 30_000  # characters; Linux allows an argument 128 KiB
# Opening one of these by name would empty the log if the log itself were the stream.
_STREAM_NAMES = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


@dataclass
class Order:
    """What the agent asks of a keeper, besides the job."""

    attempt: str  # unique on the machine
    log: str  # absolute
    outcome: Outcome  # so far: why it runs, and warnings
    success: Success  # so far: what it depends on
    env: Mapping[str, str]  # the agent's own variables for this job


class Attempt:
    def __init__(
        self, job: Job, order: Order, inherited: Mapping[str, str], supervisor: Supervisor, journal: Journal
    ) -> None:
        self._job = job
        self._order = order
        self._supervisor = supervisor
        self._journal = journal
        self._outputs = Outputs(job)
        self._outcome = order.outcome
        self._env = {**inherited, "PWD": job.cwd, **job.env, **order.env, processes.MARKER: order.attempt}
        self._partial_stdout = job.stdout and Output(job, job.stdout).shelf("partial")

    def run(self) -> Report:
        report: Report = {"state": FAILED, "outcome": self._outcome}
        try:
            self._outputs.claim()
            before = self._parsed_file_shortcut()
            self._execute()
            if "cause" not in self._outcome and is_judged(self._job):
                self._judge(before)
            if "cause" not in self._outcome:
                report["success"] = self._accept()
                report["state"] = DONE
        except OutputError as error:
            self._outcome.update(failure("invalid", str(error)))
        except (OSError, ValueError) as error:
            verb = "could not keep its result" if "seconds" in self._outcome else "could not start"
            self._outcome.update(failure("invalid", f"{verb}: {_describe(error)}"))
        return self._finish(report)

    def recover(self, notes: Notes) -> Report:
        """Clear up after a keeper that died. Nothing that the job held is free until this returns."""
        same_boot = notes.get("boot") == processes.boot_id()
        if same_boot:
            processes.end_strays(self._order.attempt, notes.get("session"), notes.get("born"), GRACE_SECONDS)
        with contextlib.suppress(OSError):
            self._outputs.reclaim()
        reason = "its keeper process was killed" if same_boot else "the machine restarted while it ran"
        self._outcome.update(failure("lost", reason))
        return self._finish({"state": FAILED, "outcome": self._outcome})

    def _execute(self) -> None:
        job = self._job
        if self._supervisor.stop_requests:
            self._outcome.update(failure("lost", "it was stopped before it started"))
            return
        arguments = self._enter(job.command)
        streams = self._open_streams()
        try:
            ending = self._supervisor.run(arguments, self._env, streams, job.timeout, self._note_start)
        finally:
            write_error = streams.close()
        self._outcome.update(_outcome_of(ending, job.timeout))
        if write_error and "cause" not in self._outcome:
            raise write_error
        if self._outcome.get("cause") == "exit" and job.parse:
            self._read_despite_failure()

    def _enter(self, command: str) -> list[str]:
        try:
            os.chdir(self._job.cwd)
        except FileNotFoundError:
            os.makedirs(self._job.cwd, exist_ok=True)
            os.chdir(self._job.cwd)
        if len(command) <= _LONGEST_ARGUMENT:
            return [*shell(self._env), "-c", command]
        script = f"{self._order.log}.sh"
        with open(create(script), "wb") as file:
            file.write(os.fsencode(command))
        return [*shell(self._env), script]

    def _open_streams(self) -> Streams:
        job, log = self._job, self._order.log
        out, err = stream_copies(log)
        apart = bool(job.parse and not job.parse_from)
        stdout = [self._partial_stdout] if job.stdout else [out] * apart
        if job.stdout and job.stderr == job.stdout:
            stderr = stdout
        else:
            stderr = [err] * apart + [job.path(job.stderr)] * bool(job.stderr)
        files = {path: create(path) for path in dict.fromkeys([*stderr, *stdout, log])}
        piped = any(name in job.command for name in _STREAM_NAMES)
        return Streams(
            files[log], [files[p] for p in stdout], [files[p] for p in stderr], tty=job.tty, piped=piped
        )

    def _note_start(self, session: int, born: float | None) -> None:
        self._journal.note({"session": session, "born": born})

    def _parsed_file_shortcut(self) -> str | None:
        with contextlib.suppress(OSError):
            if self._job.parse_from:
                return shortcut_of(os.stat(self._job.path(self._job.parse_from)))
        return None

    def _judge(self, parsed_file_before: str | None) -> None:
        from tui_bench.agent.judge import MOST_BYTES, InvalidError, judge

        job = self._job
        try:
            sources = fresh_sources(job, self._order.log, self._partial_stdout)
            self._outcome["metrics"] = judge(job, sources, self._outcome)
        except InvalidError as error:
            self._outcome.update({**failure("invalid", str(error)), "metrics": error.metrics})
            return
        copy = saved_copy(job, self._order.log)
        if copy:
            with open(job.path(job.parse_from), "rb") as source, open(copy, "wb") as target:
                source.seek(max(0, os.fstat(source.fileno()).st_size - MOST_BYTES))
                target.write(source.read())
            if parsed_file_before == self._parsed_file_shortcut() and job.parse_from not in job.inputs:
                self._warn(f"{job.parse_from} was there before the job, which did not change it")

    def _read_despite_failure(self) -> None:
        """A test runner exits 1 and still has counts to show; a parser may also know the tool's error."""
        from tui_bench.agent.judge import InvalidError, judge

        sources = fresh_sources(self._job, self._order.log, self._partial_stdout)
        if self._job.parse_from and saved_copy(self._job, self._order.log):
            return  # The file may be an earlier job's.
        try:
            judge(self._job, sources, self._outcome)
        except InvalidError as error:
            self._outcome["metrics"] = error.metrics

    def _accept(self) -> Success:
        job = self._job
        if job.stdout:
            os.rename(self._partial_stdout, job.path(job.stdout))
        stamps = {output.path: output.written() for output in self._outputs.each}
        self._close_record()
        success = complete(job, self._order.success, stamps, self._outcome.copy())
        self._outputs.accept(success, durable=self._outcome["seconds"] > DURABLE_SECONDS)
        self._outcome["digests"] = digests_of(stamps)
        return success

    def _finish(self, report: Report) -> Report:
        if report["state"] == FAILED:
            for warning in self._outputs.reject():
                self._warn(warning)
        if self._job.finally_command:
            self._run_finally(report["state"])
        if report["state"] == FAILED or self._job.finally_command:
            self._close_record()
        return report

    def _run_finally(self, state: str) -> None:
        env = {
            **self._env,
            "TUI_BENCH_STATE": state,
            "TUI_BENCH_EXIT_CODE": str(self._outcome.get("exit_code", "")),
        }
        try:
            arguments = self._enter(self._job.finally_command)
            streams = Streams(
                os.open(self._order.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666), piped=True
            )
            try:
                ending = self._supervisor.run(arguments, env, streams, FINALLY_SECONDS, self._note_start)
            finally:
                streams.close()
            outcome = _outcome_of(ending, FINALLY_SECONDS)
            if "cause" in outcome:
                self._warn(f"its finally command failed: {outcome['reason']}")
        except (OSError, ValueError) as error:
            self._warn(f"its finally command could not start: {_describe(error)}")

    def _close_record(self) -> None:
        self._outcome["ended"] = time.time()
        with contextlib.suppress(OSError):
            self._outcome["log_bytes"] = os.stat(self._order.log).st_size

    def _warn(self, warning: str) -> None:
        self._outcome["warnings"] = [*self._outcome.get("warnings", ()), warning]


def _outcome_of(ending: Ending, timeout: float) -> Outcome:
    outcome: Outcome = {
        "seconds": round(ending.seconds, 6),
        "cpu_seconds": round(ending.usage.cpu_seconds, 6),
    }
    if ending.usage.peak_memory_mib is not None:
        outcome["peak_memory_mib"] = round(ending.usage.peak_memory_mib, 1)
    code = (
        128 + os.WTERMSIG(ending.status) if os.WIFSIGNALED(ending.status) else os.WEXITSTATUS(ending.status)
    )
    if ending.stopped:
        return {**outcome, **failure("lost", "its keeper was told to stop")}
    if ending.timed_out:
        return {**outcome, **failure("timeout", f"timed out after {timeout:g} s"), "exit_code": 124}
    outcome["exit_code"] = code
    if os.WIFSIGNALED(ending.status) or code - 128 in _FATAL_SIGNALS:
        return {**outcome, **failure("signal", f"killed by {_signal_name(code - 128)}")}
    return {**outcome, **failure("exit", f"exited with {code}")} if code else outcome


# The shell reports a command that one of these killed as an exit of 128 + N.
_FATAL_SIGNALS = frozenset(
    getattr(signal, f"SIG{name}")
    for name in ("ABRT", "BUS", "FPE", "HUP", "ILL", "INT", "KILL", "PIPE", "SEGV", "TERM")
)


def _signal_name(number: int) -> str:
    with contextlib.suppress(ValueError):
        return signal.Signals(number).name
    return f"signal {number}"


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
