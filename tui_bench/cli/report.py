"""`tui-bench report`."""

import os
import sys
from pathlib import Path

import click

from tui_bench.agent.errors import UserError
from tui_bench.cli.options import json_option, profile_option, selection_options
from tui_bench.cli.output import columns, command_for, paint
from tui_bench.hosts.history import add_provenance, add_series, latest_results, runs_of
from tui_bench.hosts.host import open_host
from tui_bench.hosts.selection import Selection
from tui_bench.profile.catalog import find_profile
from tui_bench.results.exports import FORMATS, render
from tui_bench.results.text import unpainted


@click.command(short_help="Print or export results.")
@profile_option(required=False)
@selection_options
@click.option("--workdir", metavar="D", help="Report the profile's runs in this folder.")
@click.option(
    "--format", "form", type=click.Choice(FORMATS), help="By default, the output's suffix, or table."
)
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), metavar="F", help="Write this file."
)
@json_option
def report(
    profile_name: str | None,
    words: tuple[str, ...],
    states: tuple[str, ...],
    host_name: str | None,
    workdir: str | None,
    form: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Show each job's latest result for a profile, or the results of a run: by default, the newest."""
    host = open_host(host_name)
    selection = Selection(host, words, states)
    if profile_name and not selection.named_runs:
        source = find_profile(profile_name)
        folder = os.path.normpath(os.path.join(host.transport.default_workdir(), workdir or ""))
        runs = runs_of(selection.runs, str(source), source.stem, folder)
        if not runs or (workdir and runs[-1]["workdir"] != folder):
            where = f" in {folder}" if workdir else ""
            run = command_for(host.name, "--profile", profile_name)
            raise UserError(f"{profile_name} has not run on {host.name}{where}. Run it first: {run}")
        jobs = list(filter(selection.matches, latest_results(host, runs)))
        if not jobs and words:
            raise selection.no_match(runs)
    else:
        _, jobs = selection.newest()
    suffix = output.suffix[1:] if output else ""
    form = "json" if as_json else form or (suffix if suffix in FORMATS else "table")
    if form in ("json", "html"):
        add_provenance(host, jobs)
        add_series(host, jobs)
    text = render(form, jobs, width=columns(), paint=unpainted if output else paint)
    if output:
        write_whole(output, text)
    else:
        sys.stdout.write(text)


def write_whole(path: Path, text: str) -> None:
    """An earlier file stays until the new one is complete."""
    target = path.resolve()
    in_place = target.exists() and not target.is_file()  # Such as /dev/stdout.
    draft = path if in_place else target.with_name(f".tui-bench-{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text.encode(errors="surrogateescape"))
        if not in_place:
            draft.replace(target)
    except OSError as error:
        if not in_place and draft.exists():
            draft.unlink()
        raise UserError(f"cannot write {path}: {error.strerror}. Give another --output.") from error
