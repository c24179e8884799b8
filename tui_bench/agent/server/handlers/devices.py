"""Requests about the host's GPUs."""

from __future__ import annotations

from collections.abc import Mapping

from tui_bench.agent.gpus.masks import visible
from tui_bench.agent.gpus.monitor import Monitor
from tui_bench.agent.server.session import Session


def usable(session: Session, env: Mapping[str, str]) -> None:
    """The devices inside the mask that this environment holds."""

    def answer(monitor: Monitor) -> None:
        session.reply({"devices": [vars(device) for device in visible(monitor.devices, env)]})

    session.engine.gauges.when_ready(env, answer)
