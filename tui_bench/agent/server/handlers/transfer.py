"""Requests that move bytes in bulk: files, and many logs at once."""

from __future__ import annotations

import os
from typing import Any

from tui_bench.agent.server.session import Session
from tui_bench.agent.system.logs import read_log
from tui_bench.agent.system.state_folder import own_folder
from tui_bench.agent.transfer import files_of, perform
from tui_bench.core.outcome import SUCCEEDED


def files(session: Session, call: str, arguments: dict[str, Any]) -> None:
    body = session.body
    session.engine.loop.in_thread(
        lambda: perform(call, body, arguments), lambda reply: session.channel.send(*reply)
    )


def luggage(session: Session) -> None:
    """Where the copies of profiles' `files` go."""
    home = session.engine.folder.home
    session.reply_from_thread(lambda: {"folder": own_folder(os.path.join(home, "files"))})


def logs(session: Session, ranges: list[tuple[str, int, int]]) -> None:
    """Each range is a log's name, an offset and the most bytes to send."""
    pieces = [read_log(session.engine.folder.logs, *wanted) for wanted in ranges]
    places = [(size, start, len(data)) for size, start, data in pieces]
    session.channel.send({"pieces": places}, b"".join(data for _, _, data in pieces))


def written(session: Session, positions: dict[str, list[int]]) -> None:
    """The files of these jobs, by run. One that has not succeeded may still have an earlier run's."""
    paths: dict[str, None] = {}
    for run_id, own in positions.items():
        store = session.engine.store
        entries = store.load_run(store.get_run(run_id).number).entries
        for entry in map(entries.__getitem__, own):
            job = entry.job
            for name in files_of(job):
                if (entry.state in SUCCEEDED and name in job.outputs) or os.path.exists(job.path(name)):
                    paths[job.path(name)] = None
    session.reply({"paths": list(paths)})
