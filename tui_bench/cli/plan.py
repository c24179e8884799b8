"""`tui-bench plan`."""

from collections import Counter
from typing import Any

import click

from tui_bench.agent.errors import UserError
from tui_bench.cli.options import json_option, plan_options
from tui_bench.cli.output import aligned, duration, paint, say, say_json
from tui_bench.cli.prepare import prepare
from tui_bench.results.text import counted, printable

_ROLES = {"run": "running", "keep": "kept", "skip": "skipped"}


@click.command(short_help="Show what would run, and why.")
@plan_options
@click.option("--commands", "-v", is_flag=True, help="Show each job's command too.")
@json_option
def plan(as_json: bool, commands: bool, **choices: Any) -> None:
    """Show what would run, and why. It runs the profile's probes, but no job."""
    prepared = prepare(**choices)
    forecast = prepared.forecast()
    pairs = list(zip(prepared.plan.jobs, forecast, strict=True))
    # A plan is worth reading on a machine that lacks the tools, so this is a note and not a failure.
    try:
        prepared.check_requirements(forecast)
        unmet = []
    except UserError as error:
        unmet = str(error).split("\n")[1:]
    if as_json:
        fields = ("id", "step", "params", "command", "cwd", "env", "outputs", "needs")
        jobs = [{**{name: getattr(job, name) for name in fields}, **told._asdict()} for job, told in pairs]
        say_json({"jobs": jobs, "unmet": unmet})
        return
    lines = aligned(
        [[(told.action, _ROLES[told.action]), (job.id, ""), (told.reason, "dim")] for job, told in pairs]
    )
    for line, (job, _) in zip(lines, pairs, strict=True):
        say(line, *(f"      {printable(text)}" for text in job.command.strip().split("\n") if commands))
    counts = Counter(told.action for told in forecast)
    summary = ", ".join(f"{counts[action]:,} to {action}" for action in _ROLES if counts[action])
    past = [told.seconds for told in forecast if told.action == "run"]
    if past and None not in past:
        summary += f"; they took {duration(sum(filter(None, past)))} last time"
    say("", f"{counted(len(pairs), 'job')} in {printable(prepared.plan.workdir)}: {summary}".rstrip(": "))
    if unmet:
        say("", paint("It cannot run until this is mended:", "warning"), *map(printable, unmet))
