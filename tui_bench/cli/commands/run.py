"""`tui-bench --profile P`."""

from typing import Any

import click

from tui_bench.cli.nesting import refuse_to_wait_for_oneself
from tui_bench.cli.options import sweep_options
from tui_bench.cli.output import complain, is_terminal, say
from tui_bench.cli.prepare import prepare_sweep
from tui_bench.results.formatting.phrases import command_for
from tui_bench.results.formatting.text import counted
from tui_bench.sweeps.sweep import Sweep, as_one


@click.command(short_help="Run a profile; the word `run` may be left out.")
@sweep_options
@click.option("--detach", "-d", is_flag=True, help="Queue the run and return.")
@click.option("--quiet", "-q", is_flag=True, help="Print only the results and failures.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON, one a line.")
def run(detach: bool, quiet: bool, as_json: bool, **choices: Any) -> int:
    """Run a profile's default target, or those named, and print the results.

    Ctrl-C cancels the run. Closing the terminal does not, and the same command attaches to it again.
    """
    live = is_terminal() and not (detach or quiet or as_json)
    sweep = _planned(choices, waits=not detach, foresees=live)

    from tui_bench.cli.headless.follow import Interrupts, follow
    from tui_bench.cli.headless.printer import Printer

    interrupts = Interrupts()
    sweep.submit()
    if sweep.problems:
        complain(f"{as_one(sweep.problems.values())}\nGoing on without {' and '.join(sweep.problems)}.")
    if detach and not interrupts.count:
        _say_queued(sweep, quiet, as_json)
        return max((problem.exit_code for problem in sweep.problems.values()), default=0)
    printer: Printer
    if as_json:
        from tui_bench.cli.headless.events import EventPrinter

        printer = EventPrinter(shows_logs=not quiet)
    elif live:
        from tui_bench.cli.headless.live import LivePrinter

        printer = LivePrinter(sweep)
    elif quiet:
        printer = Printer()
    else:
        from tui_bench.cli.headless.lines import LinePrinter

        printer = LinePrinter(sweep)
    return follow(sweep, printer, interrupts)


def _planned(choices: dict[str, Any], waits: bool, foresees: bool) -> Sweep:
    sweep = prepare_sweep(**choices)
    for prepared in sweep.plans.values() if waits else ():
        refuse_to_wait_for_oneself(prepared.host)
    if foresees and not sweep.is_large:  # It gives the time left, which a large run's first jobs soon tell.
        sweep.foresee()
    sweep.drop(sweep.unmet())
    return sweep


def _say_queued(sweep: Sweep, quiet: bool, as_json: bool) -> None:
    for share in sweep.shares:
        if as_json:
            from tui_bench.cli.headless.events import announce

            announce(share)
        elif quiet:
            say(share.run_id)
        else:
            verb = "is already queued" if share.attached else "queued"
            say(f"Run {share.run_id} {verb} on {share.host.name}: {counted(share.jobs, 'job')}.")
            say(f"Follow it: {command_for(share.host.name, 'logs', '-f', share.run_id)}")
    if sweep.needs_a_client and not (as_json or quiet):
        say("Some jobs wait for another host's. They start only while this command runs without --detach.")
