"""One attempt at a job: claim the outputs, run, judge, and accept or reject what was left."""

from __future__ import annotations

import contextlib
import os
import time

from tui_bench.agent.keeper.ending import blame_memory
from tui_bench.agent.keeper.execution import Execution
from tui_bench.agent.keeper.journal import Notes
from tui_bench.agent.keeper.order import DURABLE_SECONDS, Order, Report
from tui_bench.agent.keeper.resources import Premises
from tui_bench.agent.resume.outputs import OutputError, Outputs
from tui_bench.agent.resume.sources import fresh_sources, is_judged, reading_of, saved_copy
from tui_bench.agent.resume.stamps import shortcut_of
from tui_bench.agent.system import processes
from tui_bench.core.outcome import DONE, FAILED, Outcome, Success, failure, warn
from tui_bench.core.plan import Job


class Attempt:
    def __init__(self, job: Job, order: Order, premises: Premises) -> None:
        self._job = job
        self._order = order
        self._log = order["log"]
        self._outputs = Outputs(job)
        self._outcome = order["outcome"]
        self._execution = Execution(job, order, premises)
        if premises.warnings:
            warn(self._outcome, *premises.warnings)

    def run(self) -> Report:
        try:
            self._outputs.claim()
            if self._prepare():
                self._measure()
            if "cause" not in self._outcome:
                return self._finish({"state": DONE, "success": self._accept(), "outcome": self._outcome})
            blame_memory(self._outcome, [self._log, f"{self._log}.service"], self._execution.kills_before)
        except OutputError as error:
            self._outcome.update(failure("invalid", str(error)))
        except (OSError, ValueError) as error:
            verb = "could not keep its result" if "seconds" in self._outcome else "could not start"
            self._outcome.update(failure("invalid", f"{verb}: {_describe(error)}"))
        return self._finish({"state": FAILED, "outcome": self._outcome})

    def recover(self, notes: Notes, reason: str) -> Report:
        """Clear up after a keeper that died. Nothing that the job held is free until this returns."""
        if notes.get("boot") == processes.boot_id():
            processes.end_strays(self._order["attempt"], notes.get("session"), notes.get("born"))
        with contextlib.suppress(OSError):
            self._outputs.reclaim(has_run="session" in notes)
        self._outcome.update(failure("lost", reason))
        return self._finish({"state": FAILED, "outcome": self._outcome})

    def _prepare(self) -> bool:
        if self._job.service:
            self._outcome.update(self._execution.start_service())
        for _ in range(self._order.get("warmup", 0)):
            if "cause" in self._outcome:
                break
            warmed = self._execution.run(recorded=False)
            if "cause" in warmed:
                self._outcome.update({**warmed, "reason": f"warm-up: {warmed['reason']}"})
            else:
                self._outputs.discard()
        return "cause" not in self._outcome

    def _measure(self) -> None:
        job = self._job
        before = job.parse_from and self._parsed_file_shortcut()
        ran = self._execution.run()
        warn(self._outcome, *ran.pop("warnings", ()))
        self._outcome.update(ran)
        if job.stdout and "cause" not in ran and os.path.lexists(job.path(job.stdout)):
            raise OutputError(f"the command wrote {job.stdout} itself; name it in `outputs`, not `stdout`")
        if not is_judged(job):
            return
        unchanged = bool(before) and before == self._parsed_file_shortcut()
        if unchanged and "cause" not in ran and not self._only_reads(job.path(job.parse_from)):
            reason = (
                f"it exited 0 but did not write {job.parse_from}; if it only reads that, list it in `inputs`"
            )
            self._outcome.update(failure("invalid", reason))
        # A test runner exits 1 and still has counts to show.
        elif "cause" not in ran or (ran["cause"] == "exit" and job.parse and not unchanged):
            self._judge()

    def _only_reads(self, path: str) -> bool:
        """Whether a file is one that the job depends on, or lies outside its folder."""
        read = [
            *map(self._job.path, self._job.inputs),
            *self._order["success"]["fingerprint"].get("upstream", ()),
        ]
        is_outside = not path.startswith(os.path.join(self._job.cwd, ""))
        return is_outside or f"{path}/".startswith(tuple(f"{other}/" for other in read))

    def _parsed_file_shortcut(self) -> str:
        with contextlib.suppress(OSError):
            return shortcut_of(os.stat(self._job.path(self._job.parse_from)))
        return ""

    def _judge(self) -> None:
        from tui_bench.agent.metrics.extraction import InvalidError, judge, read_result

        sources = fresh_sources(self._job, self._log, self._execution.partial_stdout)
        try:
            self._outcome["metrics"] = judge(self._job, sources, self._outcome)
            copy = saved_copy(self._job, self._log)
            if copy:
                with open(copy, "wb") as file:
                    file.write(read_result(sources[0][0]).encode())
        except InvalidError as error:
            self._outcome["metrics"] = error.metrics
            if "cause" not in self._outcome:
                self._outcome.update(failure("invalid", str(error)))

    def _accept(self) -> Success:
        job, success = self._job, self._order["success"]
        if job.stdout:
            os.rename(self._execution.partial_stdout, job.path(job.stdout))
        stamps = {output.path: output.written() for output in self._outputs.each}
        durable = self._outcome["seconds"] > DURABLE_SECONDS
        self._close_record()
        self._outcome["digests"] = {path: found[0] for path, found in stamps.items()}
        if job.repeat:
            from tui_bench.agent.metrics.repeats import add_repeat

            self._outcome = add_repeat(success.get("outcome"), self._outcome, job.repeat)
        success.update({"outputs": stamps, "reading": reading_of(job), "outcome": self._outcome})
        self._outputs.accept(success, durable)
        del success["outcome"]  # The report has it.
        return success

    def _finish(self, report: Report) -> Report:
        if report["state"] == FAILED:
            warn(self._outcome, *self._outputs.reject())
        if self._job.finally_command:
            ended: Outcome
            try:
                ended = self._execution.run_finally(report["state"], self._outcome.get("exit_code"))
            except (OSError, ValueError) as error:
                ended = failure("invalid", _describe(error))
            if "cause" in ended:
                warn(self._outcome, f"its finally command failed: {ended['reason']}")
        if report["state"] == FAILED or self._job.finally_command:
            self._close_record()
        return report

    def _close_record(self) -> None:
        self._outcome["ended"] = round(time.time(), 4)
        try:
            self._outcome["log_bytes"] = os.stat(self._log).st_size
        except OSError:
            self._outcome["log_bytes"] = 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
