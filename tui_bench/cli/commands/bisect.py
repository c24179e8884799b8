"""`tui-bench bisect`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from tui_bench.api import Client
from tui_bench.cli.exit_code import INTERRUPTED
from tui_bench.cli.headless.bisecting import BisectProgress
from tui_bench.cli.options import json_option, plan_options, read_choices
from tui_bench.cli.output import columns, paint, say, say_json
from tui_bench.core.errors import UserError
from tui_bench.results.bisect import search, summary
from tui_bench.results.bisect.state import BisectResult
from tui_bench.results.formatting.phrases import command_for
from tui_bench.results.formatting.text import paragraph, printable
from tui_bench.sweeps.bisect.bisection import Bisection


@click.command(short_help="Find the value or commit where a metric changed, or a job began to fail.")
@click.option(
    "--over",
    metavar="NAME=V1,V2,…|NAME=GOOD..BAD",
    required=True,
    help="A var's values, oldest first; or git commits.",
)
@click.option("--metric", metavar="M", help="Follow this figure, [STEP.]METRIC[.LABEL].  [default: failure]")
@click.option("--repo", metavar="D", help="The repository, on the host.  [default: the work folder's]")
@click.option(
    "--max-repeats",
    type=click.IntRange(min=3),
    metavar="N",
    default=search.MAX_REPEATS,
    show_default=True,
    help="The most runs to spend on placing one point.",
)
@plan_options
@click.option("--quiet", "-q", is_flag=True, help="Print only what was found.")
@json_option
def bisect(
    over: str,
    metric: str | None,
    repo: str | None,
    max_repeats: int,
    profile_name: str,
    client: Client,
    quiet: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Name the last good and the first bad point. Exits 1 if it cannot.

    Each commit runs in a checkout of its own, so your working tree is never touched.
    After Ctrl-C or a lost terminal, the same command goes on; --force starts afresh.
    """
    choices, options = read_choices(**flags)
    bisection = client.bisect(
        profile_name, choices, options, over=over, repo=repo, metric=metric, max_repeats=max_repeats
    )
    progress = BisectProgress(bisection.points, metric, quiet)
    try:
        finding = bisection.run(progress)
    except KeyboardInterrupt:
        progress.warn(f"Stopped. The same command{', without --force,' * flags['force']} goes on from here.")
        return INTERRUPTED
    finally:
        progress.close()
    if as_json:
        say_json(summary.as_json(finding, bisection.target.subject, bisection.points.full_names))
    else:
        sys.stdout.write(summary.as_text(finding, bisection.target.subject, width=columns(), paint=paint))
        say(*_leads(finding, bisection, client))
    return int(finding.outcome not in ("found", "range"))


def _leads(finding: BisectResult, bisection: Bisection, client: Client) -> Iterator[str]:
    """Where to look next: the commits that may be to blame, and the logs of what failed."""
    suspects = [*finding.between, *filter(None, [finding.first_bad])]
    if bisection.points.subjects and suspects:
        yield ""
        yield from (
            f"{paint(name, 'warning')} {printable(bisection.points.subjects[name])}" for name in suspects
        )
    visited = [point.name for point in finding.points]
    for name in [name for name in suspects or visited if name in bisection.troubles][-3:]:
        trouble = bisection.troubles[name]
        yield ""
        if isinstance(trouble, UserError):
            yield from map(printable, f"At {name}: {trouble}".split("\n"))
        else:
            yield from paragraph(
                f"At {name}, {trouble['id']} {trouble['state']}: {trouble['reason']}", columns()
            )
            if trouble["log"]:
                flags = client.host(trouble["host"]).flags
                yield f"  Its log: {command_for(flags, 'logs', trouble['run'], trouble['id'])}"
