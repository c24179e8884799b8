"""`tui-bench` with no arguments, and `--tui`."""

import sys
from typing import Any

import click

from tui_bench.cli.options import profile_option, sweep_choices
from tui_bench.core.errors import UserError
from tui_bench.hosts.host import LOCAL, open_host


@click.command(short_help="Open the TUI, as `tui-bench` alone does.")
@profile_option(required=False)
@sweep_choices
@click.option(
    "--tui", is_flag=True, expose_value=False, help="With --profile: queue it, and watch it in the TUI."
)
def tui(**choices: Any) -> int:
    """Launch, watch and steer sweeps on one screen. Closing it stops nothing."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError(
            "the TUI needs a terminal. Over SSH, use `ssh -t`; in a script, use `tui-bench status`."
        )
    sweep = None
    if choices["profile_name"]:
        from tui_bench.cli.prepare import prepare_sweep

        sweep = prepare_sweep(**choices)
        sweep.foresee()
        sweep.drop(sweep.unmet())
        sweep.submit()
        hosts = [share.host for share in sweep.shares]
    else:
        if any(value not in (None, False, ()) for name, value in choices.items() if name != "host_names"):
            raise UserError("targets and flags such as --set belong to a profile. Name it with --profile.")
        hosts = [open_host(name) for name in choices["host_names"] or [LOCAL]]

    from tui_bench.ui.app import BenchApp

    app = BenchApp(hosts, sweep)
    app.run()
    for line in app.farewell():
        print(line)
    return app.return_code or 0
