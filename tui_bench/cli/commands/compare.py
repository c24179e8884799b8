"""`tui-bench compare`."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from tui_bench.api import Client
from tui_bench.cli.commands.report import at_commas
from tui_bench.cli.options import hosts_option, json_option, profile_option
from tui_bench.cli.output import columns, paint, say_json
from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.results.compare import comparison, summary
from tui_bench.results.formatting.text import listed
from tui_bench.results.saved import read_report
from tui_bench.sweeps.latest import JobResults
from tui_bench.sweeps.side_by_side import as_one


def _fraction(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    """Reads 5% as 0.05. A bare number could mean either, so it is refused."""
    if text is not None and not re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*%\s*", text):
        raise click.BadParameter(f"'{text}' is not a percentage. Write it like 5%.")
    return None if text is None else float(text.replace("%", "")) / 100


@click.command(short_help="Say what got better or worse, and how sure that is.")
@click.argument("sides", metavar="[A] [B]", nargs=-1, type=click.Path(readable=False))
@profile_option(required=False)
@hosts_option
@click.option("--workdir", metavar="D", help="Take the profile's runs in this folder.")
@click.option("--across", metavar="AXIS", help="Compare the values of this axis, or `host`.")
@click.option(
    "--baseline", metavar="VALUE", help="The value that the others stand against.  [default: first]"
)
@click.option("--metric", "metrics", metavar="M", multiple=True, callback=at_commas, help="Only this metric.")
@click.option(
    "--fail-over",
    metavar="5%",
    callback=_fraction,
    help="Exit 1 if something is surely worse, and by more than this.",
)
@json_option
def compare(
    sides: tuple[str, ...],
    profile_name: str | None,
    client: Client,
    workdir: str | None,
    across: str | None,
    baseline: str | None,
    metrics: list[str],
    fail_over: float | None,
    as_json: bool,
) -> int:
    """Compare B with A, or the values of one axis. A and B are run ids or JSON reports.

    \b
    tui-bench compare A B
    tui-bench compare A --profile P             B is the profile's latest results
    tui-bench compare --profile P --across AXIS
    tui-bench compare A --across AXIS
    """
    wanted = 1 if across else 2
    if not wanted - bool(profile_name) <= len(sides) <= wanted:
        raise UserError(
            "give two run ids or JSON reports, as in `tui-bench compare A B`, "
            "or one set of results and an axis, as in `tui-bench compare --profile P --across AXIS`."
        )
    if baseline is not None and not across:
        raise UserError("--baseline names a value of the axis that --across gives. Of A and B, it is A.")
    results = [_side(client, word) for word in sides]
    if len(results) < wanted:
        results.append(_complete(client, client.results(profile_name, workdir=workdir)))
    if across:
        found = comparison.compare_across(
            results[0], across, baseline=baseline, metrics=metrics, fail_over=fail_over
        )
    else:
        names = sides[0], (*sides, str(profile_name))[1]
        found = comparison.compare(results[0], results[1], names=names, metrics=metrics, fail_over=fail_over)
    if as_json:
        say_json(summary.as_json(found))
    else:
        sys.stdout.write(summary.as_text(found, width=columns(), paint=paint))
    return int(found.regressed)


def _side(client: Client, word: str) -> Sequence[JobRecord]:
    if os.path.lexists(word) or "/" in word or "." in word:
        return read_report(Path(word))
    problems: dict[str, UserError] = {}
    homes = client.run_hosts(problems)
    if word in homes:
        return _complete(client, client.results(None, [word], hosts=[homes[word]]))
    if problems:
        raise as_one(problems.values())
    newest = listed(list(reversed(homes)))
    raise UserError(
        f"'{word}' is neither a file nor a run. Runs, newest first: {newest}. "
        "For a run on another host, give --host."
    )


def _complete(client: Client, results: JobResults) -> Sequence[JobRecord]:
    """A verdict on fewer hosts than were asked for would mislead, so any problem is an error."""
    jobs, problems = results
    if problems:
        raise as_one(problems)
    client.add_details(jobs)
    return jobs
