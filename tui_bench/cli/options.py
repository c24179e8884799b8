"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tui_bench.cli.commands import completion
from tui_bench.cli.headless.prompts import use_terminal
from tui_bench.core.states import STATES
from tui_bench.hosts.access import access

_F = TypeVar("_F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _together(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    def apply(function: _F) -> _F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _set_access(_context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """These choices hold for every host that the process opens."""
    if value is not None:
        setattr(access, str(option.name).removesuffix("_name"), value)
    return value


def _hosts(_context: click.Context, _option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    use_terminal()
    if "" in names:
        raise click.BadParameter("the name is empty.")
    return tuple(dict.fromkeys(names))


def _one_host(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> str | None:
    first, *others = _hosts(context, option, names) or (None,)
    if others:
        raise click.BadParameter(f"`{context.info_name}` takes one host at a time.")
    return first


_ssh_options = _together(
    click.option(
        "--ssh",
        type=click.Choice(["asyncssh", "system"]),
        envvar="TUI_BENCH_SSH",
        expose_value=False,
        callback=_set_access,
        help="What carries the link; `system` is your own ssh.  [default: asyncssh]",
    ),
    click.option(
        "--ssh-config",
        type=click.Path(exists=True, dir_okay=False, resolve_path=True),
        metavar="FILE",
        envvar="TUI_BENCH_SSH_CONFIG",
        expose_value=False,
        callback=_set_access,
        help="Read this instead of ~/.ssh/config.",
    ),
)

host_option = _together(
    click.option(
        "--host",
        "host_name",
        metavar="H",
        multiple=True,
        callback=_one_host,
        help="The host whose queue to use.  [default: local]",
    ),
    _ssh_options,
)

hosts_option = _together(
    click.option(
        "--host",
        "host_names",
        metavar="H",
        multiple=True,
        callback=_hosts,
        help="A host, as ssh knows it. Repeat it for several.  [default: local]",
    ),
    _ssh_options,
)


def profile_option(required: bool) -> Callable[[_F], _F]:
    return click.option(
        "--profile",
        "-p",
        "profile_name",
        metavar="P",
        required=required,
        callback=_set_access,
        shell_complete=completion.profiles,
        help="A path, a name in ./profiles/, or a shipped profile.",
    )


_choice_options = _together(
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
)

plan_options = _together(profile_option(required=True), _choice_options, host_option)

sweep_choices = _together(
    _choice_options,
    hosts_option,
    click.option(
        "--spread", is_flag=True, help="Share one sweep among the hosts, instead of running it on each."
    ),
)

sweep_options = _together(profile_option(required=True), sweep_choices)

job_options = _together(
    click.argument("words", metavar="[RUN|JOB|STEP|AXIS=VALUE]...", nargs=-1),
    click.option(
        "--state",
        "states",
        multiple=True,
        type=click.Choice(STATES),
        metavar="STATE",
        help="Only jobs in this state.",
    ),
)

selection_options = _together(job_options, host_option)
