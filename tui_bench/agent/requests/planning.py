"""Requests that a client makes while it plans. None changes anything."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from tui_bench.agent import host_facts, shell
from tui_bench.agent.context import Context
from tui_bench.agent.plan import Job, Plan
from tui_bench.agent.protocol import Message
from tui_bench.agent.run import Options
from tui_bench.agent.session import Session
from tui_bench.agent.situation import result_key

_QUESTIONS: dict[str, Callable[..., Any]] = {
    "glob": host_facts.find_paths,
    "probe": host_facts.probe,
    "unmet": host_facts.unmet,
    "which": shell.find_executable,
}


def ask(session: Session, question: str, calls: list[list[Any]]) -> None:
    """Answers the question once for each list of arguments."""
    session.reply_from_thread(lambda: {"answers": [_QUESTIONS[question](*arguments) for arguments in calls]})


def preview(session: Session, plan: Message, context: Context, options: Options) -> None:
    engine = session.engine
    jobs = json.loads(b"[%s]" % session.body.replace(b"\n", b","))
    header = Plan(jobs=[], **plan)
    last = [engine.store.last_success(result_key(header, Job.from_json(job))) for job in jobs]
    request = {"op": "preview", "header": plan, "jobs": jobs, "last": last, "options": options}
    request.update(host=engine.host, logs=engine.folder.logs)
    died = {"error": f"the keeper process ended while planning; see {engine.folder.agent_log}"}
    engine.pool.ask_any(context, request, lambda reply: session.channel.send(reply or died))
