"""Requests that tell a bisect whether its stored runs still stand."""

from __future__ import annotations

from tui_bench.agent.resume.stamps import stamp
from tui_bench.agent.server.session import Session


def generation(session: Session, key: str, advance: bool) -> None:
    """A number that is part of each run's id, so that advancing it leaves the earlier runs behind."""
    store, name = session.engine.store, f"bisect {key}"
    number = (store.setting(name) or 0) + advance
    store.save_setting(name, number)
    session.reply({"generation": number})


def digests(session: Session, paths: list[str]) -> None:
    stamps = (stamp(path, None, follow=True) for path in paths)
    session.reply_from_thread(lambda: {"digests": [found[0] if found else None for found in stamps]})
