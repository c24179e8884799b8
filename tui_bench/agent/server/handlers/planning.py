"""Requests that a client makes while it plans. None changes anything."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from tui_bench.agent.queue.review import result_key
from tui_bench.agent.queue.run import Options
from tui_bench.agent.server.session import Session
from tui_bench.agent.system import host_facts, shell
from tui_bench.core.context import Context
from tui_bench.core.plan import MANY_JOBS, Plan, read_jobs
from tui_bench.core.protocol import Message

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
    """The body has a job a line."""
    engine, header = session.engine, Plan(jobs=[], **plan)
    specs = session.body.decode().split("\n")[:-1]
    is_large = len(specs) > MANY_JOBS
    path = os.path.join(engine.folder.path, f"preview-{os.urandom(6).hex()}")
    with open(path, "w", encoding="utf-8") as file:
        for spec, job in zip(specs, read_jobs(specs)):
            file.write(f"{spec}\n{engine.store.last_success_as_json(result_key(header, job))}\n")

    def answer(reply: Message | None) -> None:
        os.unlink(path)
        if is_large:
            engine.once_stored(engine.pool.dismiss_the_idle)
        died = f"the keeper process ended while planning; see {engine.folder.agent_log}"
        session.channel.send(reply or {"error": died})

    request = {"op": "preview", "header": plan, "path": path, "options": options}
    engine.pool.ask_any(context, {**request, "host": engine.host, "logs": engine.folder.logs}, answer)
