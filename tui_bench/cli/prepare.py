"""From a command's flags to plans, for `run`, `plan` and whatever else starts a profile."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tui_bench.core.errors import UserError
from tui_bench.hosts.host import LOCAL, open_host
from tui_bench.sweeps.sweep import Sweep

if TYPE_CHECKING:
    from tui_bench.sweeps.host_plan import Prepared


def prepare(profile_name: str, host_name: str | None, **flags: Any) -> "Prepared":
    """For a command that knows of one host only."""
    sweep = prepare_sweep(profile_name, [host_name] if host_name else [], spread=False, **flags)
    first, *others = sweep.plans.values()
    if others:
        raise UserError(
            f'this profile has steps with `on = "{others[0].host.name}"`, and this command runs on one host. '
            f"Run it with: tui-bench --profile {profile_name}"
        )
    return first


def prepare_sweep(
    profile_name: str,
    host_names: Sequence[str],
    spread: bool,
    force: bool,
    keep_existing: bool,
    share_gpus: bool,
    **choices: Any,
) -> Sweep:
    if force and keep_existing:
        raise UserError("--force runs everything again and --keep-existing nothing. Give one of them.")
    if spread and len(host_names) < 2:
        raise UserError("--spread shares a sweep among hosts. Give --host for each of two or more.")
    local = open_host(LOCAL) if not host_names or LOCAL in host_names else None
    if local:
        local.transport.prepare()  # The agent starts while the planner loads.

    from tui_bench.profile import Choices, load_profile
    from tui_bench.profile.planning.host_settings import default_host
    from tui_bench.profile.reading.catalog import find_profile
    from tui_bench.sweeps.preparation import Planner

    profile, chosen = load_profile(find_profile(profile_name)), Choices(**choices)
    options: Any = {"force": force, "keep_existing": keep_existing, "share_gpus": share_gpus}
    planner = Planner(profile, chosen, options, local)
    return planner.sweep(host_names or [default_host(profile, os.environ, chosen)], spread)
