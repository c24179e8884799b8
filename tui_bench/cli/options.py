"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tui_bench.agent.outcome import STATES
from tui_bench.cli import completion

_F = TypeVar("_F", bound=Callable[..., Any])

host_option = click.option(
    "--host", "host_name", metavar="H", help="The host whose queue to use.  [default: local]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _together(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    def apply(function: _F) -> _F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def profile_option(required: bool) -> Callable[[_F], _F]:
    return click.option(
        "--profile",
        "-p",
        "profile_name",
        metavar="P",
        required=required,
        shell_complete=completion.profiles,
        help="A path, a name in ./profiles/, or a shipped profile.",
    )


plan_options = _together(
    profile_option(required=True),
    click.argument("targets", metavar="[TARGET|STEP]...", nargs=-1, shell_complete=completion.targets),
    click.option(
        "--set",
        "sets",
        metavar="NAME=VALUE",
        multiple=True,
        shell_complete=completion.settings,
        help="Give a var its value, or an axis just this one.",
    ),
    click.option(
        "--sweep",
        "sweeps",
        metavar="NAME=A,B",
        multiple=True,
        shell_complete=completion.settings,
        help="Give an axis these values, or make a var an axis.",
    ),
    click.option("--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Jobs at once."),
    click.option(
        "--workdir", type=click.Path(file_okay=False), metavar="D", help="The folder that jobs run in."
    ),
    click.option(
        "--fail-fast/--keep-going", default=None, help="Whether a failure stops the jobs not yet started."
    ),
    click.option("--force", is_flag=True, help="Run every job again."),
    click.option(
        "--keep-existing", is_flag=True, help="Accept existing results although the profile changed."
    ),
    click.option("--share-gpus", is_flag=True, help="Start GPU jobs even on devices that others are using."),
    click.option("--slurm", is_flag=True, help="Submit the jobs to Slurm."),
    host_option,
)

selection_options = _together(
    click.argument("words", metavar="[RUN|JOB|STEP|AXIS=VALUE]...", nargs=-1),
    click.option(
        "--state",
        "states",
        multiple=True,
        type=click.Choice(STATES),
        metavar="STATE",
        help="Only jobs in this state.",
    ),
    host_option,
)
