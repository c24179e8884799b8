"""Requests that repeat a sealed run for a client that has not planned it again. See `hosts/recipe.py`."""

from __future__ import annotations

from tui_bench.agent.resume import seal
from tui_bench.agent.server.admission import examine
from tui_bench.agent.server.session import Session
from tui_bench.core.context import Context
from tui_bench.core.protocol import Message


def remember(session: Session, run: str, recipe: str) -> None:
    store = session.engine.store
    store.save_setting("recipe", {"recipe": recipe, "digest": store.get_run(run).digest})
    session.reply({})


def repeat(session: Session, id: str, recipe: str, context: Context) -> None:
    """Replies with the number of `jobs` kept, which is 0 if the client must plan, and `has_findings`."""
    engine, store = session.engine, session.engine.store
    known = store.setting("recipe")
    earlier = store.find_twin(known["digest"], 0) if known and known["recipe"] == recipe else None
    if earlier is None or engine.runs:
        session.reply({"jobs": 0})
        return
    request = {**store.request_of(earlier.number), "context": context}

    def admit(found: Message) -> None:
        request["provenance"] = found.get("provenance")
        is_sound = "error" not in found and not store.find_run(id)
        jobs = seal.keep_all(engine, id, earlier.digest, request) if is_sound else 0
        session.reply({"jobs": jobs, "has_findings": bool(jobs) and store.has_findings(store.newest_run())})

    examine(engine, request, earlier.digest, (), admit)
