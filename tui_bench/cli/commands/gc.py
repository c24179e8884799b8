"""`tui-bench gc`."""

import re
from collections.abc import Mapping

import click

from tui_bench.api import Client
from tui_bench.cli.options import host_option, json_option
from tui_bench.cli.output import aligned, say, say_json
from tui_bench.core import requests
from tui_bench.core.replies import Tally
from tui_bench.hosts.host import distrusting_replies
from tui_bench.results.formatting.text import counted, printable
from tui_bench.results.formatting.units import amount

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_NOUNS = {"logs": "log file", "traces": "trace", "agents": "unused agent version", "checkouts": "checkout"}
_WHY_SPARED = {
    "logs": "kept results would be read again from them; --all frees them",
    "traces": "reports draw them; --all frees them",
    "checkouts": "they hold bisect's builds; --checkouts frees those not in use",
}


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> float:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw])", "0s" if text == "0" else text)
    if not match:
        raise click.BadParameter(f"'{text}' is not an age. Write it like 30d, 12h or 0.")
    return float(match[1]) * _SECONDS[match[2]]


@click.command(short_help="Free old logs; never outputs or results.")
@host_option
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    default="14d",
    show_default=True,
    callback=_seconds,
    help="Of runs that ended this long ago; 0 is all that have ended.",
)
@click.option("--all", "everything", is_flag=True, help="Also their traces, and the logs of kept results.")
@click.option("--checkouts", is_flag=True, help="Also bisect's checkouts, with what was built in them.")
@click.option("--dry-run", "-n", is_flag=True, help="Only say what would be freed.")
@json_option
def gc(client: Client, age: float, everything: bool, checkouts: bool, dry_run: bool, as_json: bool) -> None:
    """Free the logs of old runs, and versions of the agent that nothing uses.

    Every run can still be reported, and nothing outside the state folder is touched.
    """
    host = client.host()
    with distrusting_replies(host):
        found = host.ask(requests.collect(age, everything, checkouts, dry_run))
        total = sum(tally["bytes"] for tally in found["freed"].values())
        if as_json:
            say_json({"host": host.name, "dry_run": dry_run, "bytes": total, **found})
            return
        freed, spared = _lines(found["freed"], {}), _lines(found["spared"], _WHY_SPARED)
    name = printable(host.name)
    if freed:
        say(f"{'Would free' if dry_run else 'Freed'} {amount(total, 'B')} on {name}:", *freed)
    else:
        say(f"Nothing to free on {name}." + " For newer runs too, give --older-than 0." * bool(age))
    if spared:
        say("Spared:", *spared)


def _lines(tallies: Mapping[str, Tally], notes: Mapping[str, str]) -> list[str]:
    rows = [
        [
            (counted(tally["count"], _NOUNS[kind]), ""),
            (amount(tally["bytes"], "B"), ""),
            (notes.get(kind, ""), "dim"),
        ]
        for kind, tally in tallies.items()
        if tally["count"]
    ]
    return aligned(rows, "  ")
