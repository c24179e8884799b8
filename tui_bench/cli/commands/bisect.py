"""`tui-bench bisect`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from tui_bench.cli.exit_code import INTERRUPTED
from tui_bench.cli.headless.bisecting import Progress
from tui_bench.cli.options import json_option, plan_options
from tui_bench.cli.output import columns, paint, say, say_json
from tui_bench.cli.prepare import prepare
from tui_bench.core.errors import UserError
from tui_bench.profile import Choices, load_profile
from tui_bench.profile.reading.catalog import find_profile
from tui_bench.results.bisect import search, summary
from tui_bench.results.bisect.state import BisectResult
from tui_bench.results.formatting.phrases import command_for
from tui_bench.results.formatting.text import paragraph, printable
from tui_bench.sweeps.bisect.points import read_over
from tui_bench.sweeps.bisect.runner import Runner
from tui_bench.sweeps.bisect.target import Metric, Tests
from tui_bench.sweeps.host_plan import Prepared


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
    host_name: str | None,
    force: bool,
    keep_existing: bool,
    share_gpus: bool,
    quiet: bool,
    as_json: bool,
    **choices: Any,
) -> int:
    """Name the last good and the first bad point. Exits 1 if it cannot.

    Each commit runs in a checkout of its own, so your working tree is never touched.
    After Ctrl-C or a lost terminal, the same command goes on; --force starts afresh.
    """
    if keep_existing:
        raise UserError("--keep-existing would let one point's build pass for another's. Leave it out.")

    def plan(chosen: Choices) -> Prepared:
        flags = {"force": False, "keep_existing": False, "share_gpus": share_gpus}
        return prepare(profile_name, host_name, **flags, **chosen._asdict())

    profile = load_profile(find_profile(profile_name))
    points = read_over(over, repo, [*profile.vars, *profile.axes, *profile.probes], plan, Choices(**choices))
    progress = Progress(points, metric, quiet)
    # Without a metric, runs are not made in turns, so each serves any later search.
    identity = repr((metric, points.names, max_repeats)) if metric else ""
    runner = Runner(points, Metric(metric) if metric else Tests(), identity, force, progress)
    try:
        finding = search.bisect(
            points.names,
            runner.measure,
            on_failure=not metric,
            swept_rounds=runner.swept_rounds,
            max_repeats=max_repeats,
            watch=lambda point: progress.judged(point, runner.target.subject),
        )
    except KeyboardInterrupt:
        progress.warn(f"Stopped. The same command{', without --force,' * force} goes on from here.")
        return INTERRUPTED
    finally:
        progress.close()
    finding.runs, finding.reused = runner.made, runner.reused
    if finding.outcome == "no change" and runner.troubles:
        runner.forget()  # The user will mend something that no fingerprint covers, such as a missing tool.
    if as_json:
        say_json(summary.as_json(finding, runner.target.subject, points.full_names))
    else:
        sys.stdout.write(summary.as_text(finding, runner.target.subject, width=columns(), paint=paint))
        say(*_leads(finding, runner))
    return int(finding.outcome not in ("found", "range"))


def _leads(finding: BisectResult, runner: Runner) -> Iterator[str]:
    """Where to look next: the commits that may be to blame, and the logs of what failed."""
    suspects = [*finding.between, *filter(None, [finding.first_bad])]
    if runner.points.subjects and suspects:
        yield ""
        yield from (
            f"{paint(name, 'warning')} {printable(runner.points.subjects[name])}" for name in suspects
        )
    visited = [point.name for point in finding.points]
    for name in [name for name in suspects or visited if name in runner.troubles][-3:]:
        trouble = runner.troubles[name]
        yield ""
        if isinstance(trouble, UserError):
            yield from map(printable, f"At {name}: {trouble}".split("\n"))
        else:
            yield from paragraph(
                f"At {name}, {trouble['id']} {trouble['state']}: {trouble['reason']}", columns()
            )
            if trouble["log"]:
                yield f"  Its log: {command_for(trouble['host'], 'logs', trouble['run'], trouble['id'])}"
