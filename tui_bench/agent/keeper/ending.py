"""From the way that a command ended to its outcome."""

from __future__ import annotations

import contextlib
import os
import signal

from tui_bench.agent.keeper.supervisor import Ending
from tui_bench.agent.system.machine import read_text
from tui_bench.core.outcome import Outcome, failure

# The shell reports a command that one of these killed as an exit of 128 + N.
_FATAL_SIGNALS = frozenset(
    getattr(signal, f"SIG{name}")
    for name in ("ABRT", "BUS", "FPE", "HUP", "ILL", "INT", "KILL", "SEGV", "TERM")
)
_TAIL_BYTES = 1 << 16


def outcome_of(ending: Ending, timeout: float) -> Outcome:
    outcome: Outcome = {
        "seconds": round(ending.seconds, 6),
        "cpu_seconds": round(ending.usage.cpu_seconds, 6),
    }
    if ending.usage.peak_memory_mib is not None:
        outcome["peak_memory_mib"] = round(ending.usage.peak_memory_mib, 1)
    if ending.stopped:
        return {**outcome, **failure("lost", "its keeper was told to stop")}
    if ending.timed_out:
        return {**outcome, **failure("timeout", f"timed out after {timeout:g} s"), "exit_code": 124}
    signalled = os.WIFSIGNALED(ending.status)
    code = outcome["exit_code"] = (
        128 + os.WTERMSIG(ending.status) if signalled else os.WEXITSTATUS(ending.status)
    )
    if code == 128 + signal.SIGPIPE:
        why = "killed by SIGPIPE: a reader such as `head` closed a pipe, and jobs run under pipefail"
        return {**outcome, **failure("signal", why)}
    if signalled or code - 128 in _FATAL_SIGNALS:
        return {**outcome, **failure("signal", f"killed by {_signal_name(code - 128)}")}
    return {**outcome, **failure("exit", f"exited with {code}")} if code else outcome


def kernel_kills() -> str:
    """Changes whenever the kernel kills a process for want of memory."""
    return read_text("/proc/vmstat").partition("oom_kill ")[2].partition("\n")[0]


def blame_memory(outcome: Outcome, logs: list[str], kills_before: str | None) -> None:
    """Give a failure the cause `oom` if the kernel or a runtime's message says so."""
    from tui_bench.agent.gpus.oom import out_of_memory

    if outcome.get("exit_code") == 128 + signal.SIGKILL and kills_before not in (None, kernel_kills()):
        outcome.update(failure("oom", "the kernel killed it for want of memory"))
    elif outcome["cause"] in ("exit", "signal", "invalid"):
        line = next(filter(None, (out_of_memory(tail_of(log)) for log in logs)), None)
        if line:
            outcome.update(failure("oom", line if "out of memory" in line else f"out of memory: {line}"))


def tail_of(path: str) -> str:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        return file.read(_TAIL_BYTES).decode(errors="replace")
    return ""


def _signal_name(number: int) -> str:
    with contextlib.suppress(ValueError):
        return signal.Signals(number).name
    return f"signal {number}"
