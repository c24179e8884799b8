"""Shell completion. It reads profiles but plans nothing, so no probe runs."""

import contextlib
import os
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem, get_completion_class

from tui_bench.core.errors import UserError

if TYPE_CHECKING:
    from tui_bench.profile import Profile

# Click's scripts for bash and zsh put a space after `NAME=`, where the value has yet to come.
_NO_SPACE_AFTER_EQUALS = {
    "COMPREPLY+=($value)": "COMPREPLY+=($value); [[ $value != *= ]] || compopt -o nospace 2> /dev/null",
    "compadd -U": """[[ $completions[1] == *= ]] && local -a suffix=(-S '') || local -a suffix=()
        compadd "${suffix[@]}" -U""",
}


@click.command(short_help="Print the script that completes commands in a shell.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, profiles, targets and vars.

    \b
    bash, zsh:  eval "$(tui-bench completion bash)"
    fish:       tui-bench completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(ctx.find_root().command, {}, "tui-bench", "_TUI_BENCH_COMPLETE").source()
    for old, new in _NO_SPACE_AFTER_EQUALS.items():
        script = script.replace(old, new)
    click.echo(script)


def profiles(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from tui_bench.profile.reading.catalog import list_profiles

    found = {p.name: p.description for p in reversed(list_profiles()) if p.name.startswith(incomplete)}
    if not found or os.sep in incomplete:
        return [CompletionItem(incomplete, type="file")]
    return [CompletionItem(name, help=found[name]) for name in sorted(found)]


def shipped_profiles(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from tui_bench.profile.reading.catalog import list_profiles

    found = (each for each in list_profiles() if each.shipped and each.name.startswith(incomplete))
    return [CompletionItem(each.name, help=each.description) for each in found]


def targets(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    profile = _chosen_profile(ctx)
    names = dict.fromkeys([*profile.targets, *profile.steps]) if profile else {}
    return [name for name in names if name.startswith(incomplete)]


def settings(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    profile = _chosen_profile(ctx)
    names = [*profile.axes, *profile.vars, *profile.probes] if profile else []
    return [f"{name}=" for name in names if name.startswith(incomplete)]


def _chosen_profile(ctx: click.Context) -> "Profile | None":
    from tui_bench.profile import load_profile
    from tui_bench.profile.reading.catalog import find_profile

    with contextlib.suppress(UserError):
        if ctx.params.get("profile_name"):
            return load_profile(find_profile(ctx.params["profile_name"]))
    return None
