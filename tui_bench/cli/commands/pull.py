"""`tui-bench pull`."""

import os
import posixpath
from collections.abc import Sequence

import click

from tui_bench.api import Client
from tui_bench.cli.options import hosts_option, job_options, json_option, profile_option
from tui_bench.cli.output import complain, say, say_json
from tui_bench.core import requests
from tui_bench.core.errors import UserError
from tui_bench.hosts.copying import CopyItem, FileCopy
from tui_bench.hosts.host import Host, distrusting_replies
from tui_bench.results.formatting.text import counted, printable
from tui_bench.sweeps.latest import chosen_jobs
from tui_bench.sweeps.selection import positions_by_run
from tui_bench.sweeps.side_by_side import as_one

_OUTSIDE = "_outside"
_MOST_LISTED = 10


@click.command(short_help="Copy a host's outputs here.")
@profile_option(required=False)
@job_options
@hosts_option
@click.option("--workdir", metavar="D", help="Take the profile's runs in this folder on the host.")
@click.option("--to", type=click.Path(file_okay=False), default=".", metavar="D", help="Where to put them.")
@json_option
def pull(
    profile_name: str | None,
    words: tuple[str, ...],
    states: tuple[str, ...],
    client: Client,
    workdir: str | None,
    to: str,
    as_json: bool,
) -> int:
    """Copy the outputs of a profile's jobs, or of the newest run's, under the names they have on the host.

    A file that is here already is skipped; one that differs is first moved to .tui-bench/replaced/ beside
    it. With several hosts, each gets a folder of its name.
    """
    pulls, problems = [], []
    for host in client.hosts().values():
        folder = os.path.abspath(
            os.path.join(to, host.name.replace("/", "_") if len(client.host_names) > 1 else "")
        )
        try:
            if host.is_local and not client.host_names:
                raise UserError("say which host to copy from, with --host.")
            with distrusting_replies(host):
                copy = FileCopy(
                    host, None, _items_to_copy(host, profile_name, words, states, workdir, folder)
                )
                copy.copy_files(keeps_old=True)
        except UserError as error:
            problems.append(error)
            continue
        lists = {"copied": copy.copied, "skipped": copy.skipped, "set_aside": copy.set_aside}
        missing = [item.name for item in copy.missing]
        pulls.append(
            {"host": host.name, "to": folder, **lists, "missing": missing, "bytes": copy.copied_bytes}
        )
        if not as_json:
            _tell(host, folder, copy)
    if as_json and pulls:
        say_json({"pulls": pulls})
    if problems:
        complain(str(as_one(problems)))
    return max((problem.exit_code for problem in problems), default=0)


def _items_to_copy(
    host: Host, profile: str | None, words: Sequence[str], states: Sequence[str], workdir: str | None, to: str
) -> list[CopyItem]:
    jobs, runs = chosen_jobs(host, profile, words, states, workdir)
    paths = host.ask(requests.written(positions_by_run(jobs)))["paths"]
    root = posixpath.join(runs[-1]["workdir"], "")
    return [
        CopyItem(path, to, path.removeprefix(root) if path.startswith(root) else _OUTSIDE + path)
        for path in paths
    ]


def _tell(host: Host, folder: str, copy: FileCopy) -> None:
    notes = [
        *(f"{name} differed, and the old one is in {_replaced_folder(name)}" for name in copy.set_aside),
        *(f"{item.name} is not on {host.name}, or no job has finished writing it" for item in copy.missing),
    ]
    say(*map(printable, notes[:_MOST_LISTED]))
    if len(notes) > _MOST_LISTED:
        say(f"… and {len(notes) - _MOST_LISTED:,} more; --json lists them all.")
    copied = f"{counted(len(copy.copied), 'file')} ({copy.copied_bytes / 1e6:,.1f} MB)"
    had = f"; {len(copy.skipped):,} already here" if copy.skipped else ""
    say(printable(f"Copied {copied} from {host.name} to {folder}{had}."))


def _replaced_folder(name: str) -> str:
    return posixpath.join(posixpath.dirname(name), ".tui-bench/replaced/")
