"""`tui-bench` with no arguments, and `--tui`."""

import sys
from typing import Any

import click

from tui_bench.api import Client
from tui_bench.cli.options import profile_option, read_choices, sweep_choices
from tui_bench.core.errors import UserError


@click.command(short_help="Open the TUI, as `tui-bench` alone does.")
@profile_option(required=False)
@sweep_choices
@click.option(
    "--tui", is_flag=True, expose_value=False, help="With --profile: queue it, and watch it in the TUI."
)
def tui(client: Client, profile_name: str | None, spread: bool, **flags: Any) -> int:
    """Launch, watch and steer sweeps on one screen. Closing it stops nothing."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError(
            "the TUI needs a terminal. Over SSH, use `ssh -t`; in a script, use `tui-bench status`."
        )
    sweep = None
    if profile_name:
        sweep = client.plan(profile_name, *read_choices(**flags), spread=spread)
        client.submit(sweep, with_forecast=True)
    elif spread or any(value not in (None, False, ()) for value in flags.values()):
        raise UserError("targets and flags such as --set belong to a profile. Name it with --profile.")

    from tui_bench.ui.app import BenchApp

    app = BenchApp(client, sweep)
    app.run()
    for line in app.exit_summary():
        print(line)
    return app.return_code or 0
