"""`tui-bench --profile P`."""

from typing import Any

import click

from tui_bench.cli.options import plan_options
from tui_bench.cli.output import command_for, is_terminal, say, say_json
from tui_bench.cli.prepare import prepare
from tui_bench.results.text import counted


@click.command(short_help="Run a profile; the word `run` may be left out.")
@plan_options
@click.option("--detach", "-d", is_flag=True, help="Queue the run and return.")
@click.option("--quiet", "-q", is_flag=True, help="Print only the results and failures.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON, one a line.")
def run(detach: bool, quiet: bool, as_json: bool, **choices: Any) -> int:
    """Run a profile's default target, or those named, and print the results.

    Ctrl-C cancels the run. Closing the terminal does not, and the same command attaches to it again.
    """
    prepared = prepare(**choices)
    host, plan = prepared.host, prepared.plan
    live = is_terminal() and not (detach or quiet or as_json)
    # A forecast gives the time left, and tells whose requirements count.
    forecast = prepared.forecast() if live or any(r.jobs for r in prepared.requirements) else []
    prepared.check_requirements(forecast)

    from tui_bench.cli.headless.follow import Interrupts, follow
    from tui_bench.cli.headless.printer import Printer

    interrupts = Interrupts()
    run_id, attached = host.submit(plan, prepared.options)
    if detach and not interrupts.count:
        if as_json:
            say_json(
                {"event": "run", "run": run_id, "jobs": len(plan.jobs), "attached": attached}, one_line=True
            )
        elif quiet:
            say(run_id)
        else:
            verb = "is already queued" if attached else "queued"
            say(f"Run {run_id} {verb} on {host.name}: {counted(len(plan.jobs), 'job')}.")
            say(f"Follow it: {command_for(host.name, 'logs', '-f', run_id)}")
        return 0
    printer: Printer
    if as_json:
        from tui_bench.cli.headless.events import EventPrinter

        printer = EventPrinter(host, shows_logs=not quiet)
    elif live:
        from tui_bench.cli.headless.live import LivePrinter

        printer = LivePrinter(host, plan, forecast)
    elif quiet:
        printer = Printer(host)
    else:
        from tui_bench.cli.headless.lines import LinePrinter

        printer = LinePrinter(host, plan)
    return follow(host, run_id, attached, printer, interrupts)
