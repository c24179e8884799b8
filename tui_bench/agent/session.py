"""One client's connection to the agent. Each `op_` method is a request."""

from __future__ import annotations

import json
import os
import socket
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tui_bench import __version__
from tui_bench.agent.context import Context
from tui_bench.agent.engine import Engine
from tui_bench.agent.errors import UserError
from tui_bench.agent.logs import glance, read_log
from tui_bench.agent.loop import Channel, Loop
from tui_bench.agent.outcome import FAILED, RUNNING, UNFINISHED
from tui_bench.agent.plan import Job, Plan
from tui_bench.agent.protocol import PROTOCOL, Message
from tui_bench.agent.run import Entry, Options, Run
from tui_bench.agent.situation import result_key
from tui_bench.agent.stamps import digest_text
from tui_bench.agent.store import RunRow

_PAGE_JOBS = 5000
_INTERRUPTED = (129, 130, 137, 143)  # by HUP, INT, KILL and TERM, which come from outside a job


class RetireError(Exception):
    """A client of a higher release has asked this agent to make way."""


class Session:
    def __init__(self, engine: Engine, loop: Loop, stream: socket.socket, on_close: Callable[[Session], None]) -> None:
        self._engine = engine
        self._store = engine.store
        self._loop = loop
        self._awaited: Mapping[str, int] | None = None
        self.channel = Channel(loop, stream, self._handle, partial(on_close, self))
        code = os.path.basename(sys.path[0])
        self.channel.send({"protocol": PROTOCOL, "release": __version__, "code": code, "pid": os.getpid()})

    def notify(self) -> None:
        """Answer a waiting `changes` early once all its runs have ended."""
        if self._awaited is not None and not any(run_id in self._engine.runs for run_id in self._awaited):
            self._send_changes(self._awaited)

    def op_retire(self) -> None:
        raise RetireError

    def op_submit(self, body: bytes, id: str, age: float, **request: Any) -> None:
        """`age` is how long ago the user gave the command: a run that ended since then is still theirs."""
        text = body.decode()
        digest = digest_text(json.dumps([request["plan"], request["options"], request.get("alone") and id]) + text)
        repeated = self._store.find_run(id)
        twin = repeated or self._store.find_twin(digest, time.time() - age)
        if twin is None:
            self._engine.admit(self._store.add_run(id, digest, request, text.splitlines() and text.split("\n")))
        elif not repeated:
            run = self._load(twin.id)
            self._engine.scheduler.retry(run, filter(_was_interrupted, run.entries), force=False)
            self._store.save_run(run)
        self._reply({"run": twin.id if twin else id, "attached": bool(twin and twin.id != id)})

    def op_preview(self, body: bytes, plan: Message, context: Context, options: Options) -> None:
        jobs = json.loads(b"[%s]" % body.replace(b"\n", b","))
        header = Plan(jobs=[], **plan)
        last = [self._store.last_success(result_key(header, Job(**job))) for job in jobs]
        request = {"op": "preview", "header": plan, "jobs": jobs, "last": last, "options": options}
        request.update(host=self._engine.host, logs=self._engine.folder.logs)
        died = {"error": f"the keeper process ended while planning; see {self._engine.folder.agent_log}"}
        self._engine.pool.borrow(context).ask(context, request, lambda reply: self.channel.send(reply or died))

    def op_runs(self) -> None:
        runs = [_describe(row) for row in self._store.runs()]
        self._reply({"runs": runs[::-1], "paused": self._engine.scheduler.paused})

    def op_changes(self, since: Mapping[str, int], linger: float = 0) -> None:
        """The jobs of these runs that changed after these revisions, in `linger` seconds or when the runs end."""
        for run_id in since:
            self._find(run_id)
        self._awaited = since
        self._loop.later(linger, lambda: self._engine.once_stored(partial(self._send_changes, since)))

    def op_log(self, name: str, offset: int, most: int) -> None:
        size, start, data = read_log(self._engine.folder.logs, name, offset, most)
        self.channel.send({"size": size, "start": start}, data)

    def op_pause(self, paused: bool) -> None:
        self._engine.scheduler.paused = paused
        self._store.save_setting("paused", paused)
        self._reply({})

    def op_cancel(self, run: str, positions: list[int] | None = None) -> None:
        found = self._engine.runs.get(self._find(run).id)
        entries = [entry for entry in _chosen(found, positions) if entry.state in UNFINISHED] if found else []
        if found and len(entries) == found.unfinished:
            found.cancelled = True
            self._store.save_run(found)
        self._engine.cancel(entries)
        self._reply({"count": len(entries)})

    def op_retry(self, run: str, positions: list[int], force: bool) -> None:
        found = self._load(run)
        again = self._engine.scheduler.retry(found, _chosen(found, positions), force)
        self._store.save_run(found)
        self._reply({"positions": [entry.position for entry in again]})

    def op_top(self, run: str, positions: list[int]) -> None:
        if run in self._engine.runs:
            self._engine.scheduler.promote(_chosen(self._engine.runs[run], positions))
        self._reply({})

    def op_about(self) -> None:
        self._reply({"python": sys.executable, "state": self._engine.folder.path})

    def op_ask(self, question: str, calls: list[list[Any]]) -> None:
        """Put one of the `host_facts` questions, once for each list of arguments."""
        from tui_bench.agent import host_facts, shell

        questions: dict[str, Callable[..., Any]] = {
            "glob": host_facts.find_paths,
            "probe": host_facts.probe,
            "unmet": host_facts.unmet,
            "which": shell.find_executable,
        }
        answer = questions[question]

        def work() -> Message:
            try:
                return {"answers": [answer(*arguments) for arguments in calls]}
            except (OSError, ValueError) as error:
                return {"error": f"a {question} request failed on the host: {error}"}

        self._loop.in_thread(work, self.channel.send)

    def _handle(self, request: Message, body: bytes) -> None:
        op = request.pop("op", "")
        if op in ("submit", "preview"):
            request["body"] = body
        try:
            handler = getattr(self, f"op_{op}", None)
            if handler is None:
                raise UserError(f"the agent of release {__version__} does not know the request '{op}'")
            handler(**request)
        except UserError as error:
            self.channel.send({"error": str(error)})

    def _reply(self, reply: Message) -> None:
        self._engine.once_stored(partial(self.channel.send, reply))

    def _find(self, run_id: str) -> RunRow:
        found = self._store.find_run(run_id)
        if found is None:
            raise UserError(f"there is no run {run_id}. `tui-bench status --all` lists them.")
        return found

    def _load(self, run_id: str) -> Run:
        if run_id not in self._engine.runs:
            self._engine.admit(self._store.load_run(self._find(run_id).number))
        return self._engine.runs[run_id]

    def _send_changes(self, since: Mapping[str, int]) -> None:
        if self._awaited is not since:
            return
        self._awaited = None
        runs, lines, room = [], [], _PAGE_JOBS
        for run_id, revision in since.items():
            run = self._find(run_id)
            rows = self._store.jobs_since(run.number, revision, room)
            room -= len(rows)
            runs.append({**_describe(run), "revision": rows[-1].revision if rows else revision})
            # Stored JSON goes out as it is: parsing it here would cost more than all the rest.
            lines += (f'["{run.id}",{r.position},"{r.state}",{r.attempts},{r.spec},{r.outcome}]' for r in rows)
        running = [
            {
                "run": entry.run.id,
                "position": entry.position,
                "seconds": time.time() - entry.outcome["started"],
                **glance(self._engine.folder.logs, entry.outcome["log"]),
            }
            for entry in self._engine.scheduler.active
            if entry.state == RUNNING and entry.run.id in since
        ]
        reply = {"runs": runs, "running": running, "more": not room, "paused": self._engine.scheduler.paused}
        reply["ahead"] = [run_id for run_id in self._engine.runs if run_id not in since]
        self.channel.send(reply, f"[{','.join(lines)}]".encode())


def _describe(run: RunRow) -> Message:
    return {
        "id": run.id,
        "digest": run.digest,
        "queued": run.queued,
        "ended": run.ended,
        "cancelled": bool(run.cancelled),
        **json.loads(run.about),
    }


def _chosen(run: Run, positions: list[int] | None) -> list[Entry]:
    return run.entries if positions is None else [run.entries[position] for position in positions]


def _was_interrupted(entry: Entry) -> bool:
    outcome = entry.outcome
    return entry.state == FAILED and (outcome["cause"] == "lost" or outcome.get("exit_code") in _INTERRUPTED)
