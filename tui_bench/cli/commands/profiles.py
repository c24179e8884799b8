"""`tui-bench profiles`, `init` and `schema`."""

import shutil
from pathlib import Path

import click

from tui_bench.api import Client
from tui_bench.cli import completers
from tui_bench.cli.options import host_option, json_option
from tui_bench.cli.output import aligned, say, say_json
from tui_bench.core.errors import UserError, suggest
from tui_bench.profile.reading.catalog import find_profile, list_profiles, shipped_folder

_FOLDER = Path("profiles")


@click.command(short_help="List the profiles here and the shipped ones.")
@host_option
@json_option
def profiles(client: Client, as_json: bool) -> None:
    """List the profiles in this folder, in ./profiles/, and those shipped. Any host can run them."""
    found = list_profiles()
    if as_json:
        say_json({"profiles": [{**listing._asdict(), "path": str(listing.path)} for listing in found]})
    else:
        rows = [
            [(each.name, "header"), ("shipped" if each.shipped else "here", "dim"), (each.description, "")]
            for each in found
        ]
        say(*aligned(rows))


@click.command(short_help="Start a profile of your own in ./profiles/.")
@click.argument("shipped", required=False, shell_complete=completers.shipped_profiles)
@host_option
def init(shipped: str | None, client: Client) -> None:
    """Copy a SHIPPED profile and its scripts into ./profiles/, or write a small one to start from."""
    if _FOLDER.resolve() == shipped_folder():
        raise UserError(f"./{_FOLDER} holds the shipped profiles here. Run `init` in a folder of your own.")
    copies = (
        _copies_of(shipped) if shipped else {_FOLDER / "sweep.toml": Path(__file__).with_name("starter.toml")}
    )
    profile = next(iter(copies))
    try:
        for target, source in copies.items():
            if target.exists() and (target == profile or target.read_bytes() != source.read_bytes()):
                raise UserError(
                    f"{target} exists, and nothing was written. Move it away to get a fresh copy."
                )
        for target, source in copies.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}.") from error
    is_hidden = not find_profile(profile.stem).samefile(profile)  # by one of its name in this folder
    name = profile if is_hidden else profile.stem
    say(*(f"Wrote {target}" for target in copies), f"Run it: tui-bench --profile {name}")


def _copies_of(name: str) -> dict[Path, Path]:
    """Targets and their sources, the profile first."""
    from tui_bench.profile import load_profile

    folder = shipped_folder()
    shipped = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    source = shipped.get(name.removesuffix(".toml"))
    if source is None:
        raise UserError(f"no shipped profile is named '{name}'. {suggest(name, shipped)}")
    listed = (path for entry in load_profile(source).files for path in (entry, *entry.rglob("*")))
    return {_FOLDER / path.relative_to(folder): path for path in (source, *listed) if path.is_file()}


@click.command(short_help="Print a JSON Schema for profiles.")
@host_option
@json_option
def schema(client: Client, as_json: bool) -> None:
    """Print a JSON Schema with which editors complete and check profiles.

    Save it, and name it in a profile's first line: `#:schema ./profile.schema.json`.
    """
    from tui_bench.profile.schema.json_schema import profile_schema

    say_json(profile_schema())
