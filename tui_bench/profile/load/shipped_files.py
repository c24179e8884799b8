"""A profile's `files`: the files beside it that are shipped to the host."""

import os
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tui_bench.core.errors import suggest
from tui_bench.profile.problems import BadValueError, Location, ProblemList
from tui_bench.profile.reading.document import TomlValue
from tui_bench.profile.schema.kinds import expect
from tui_bench.profile.templates.template import is_template


class ShippedFiles(NamedTuple):
    entries: dict[Path, dict[str, Location]]  # a profile's folder, then the names listed for it
    listed_by: dict[tuple[Path, str], set[str | None]]  # the steps that list each; None stands for all

    def steps_listing(self, folder: Path) -> set[str | None]:
        return {step for name in self.entries[folder] for step in self.listed_by[folder, name]}

    def files_in(self, folder: Path, steps: Collection[str | None] | None = None) -> tuple[str, ...]:
        """Each file's path from that folder: those that these steps list, or else all."""
        listed = self.entries.get(folder, ())
        names = (
            name for name in listed if steps is None or not self.listed_by[folder, name].isdisjoint(steps)
        )
        return tuple(dict.fromkeys(file for name in names for file in _walk(folder, name)))

    def for_all_steps(self) -> dict[str, tuple[Path, str]]:
        """The path and digest of each file that counts for every job."""
        found: dict[str, tuple[Path, str]] = {}
        for folder, entries in self.entries.items():
            # The same name beside a profile and beside its base means two files.
            taken = set(found)
            for entry, origin in entries.items():
                for name in _walk(folder, entry) if None in self.listed_by[folder, entry] else ():
                    path = folder / name
                    found[str(path) if name in taken else name] = path, _digest(path, origin)
        return found


def read_shipped_files(layers: Sequence[TomlValue], problems: ProblemList) -> ShippedFiles:
    """`files` adds up across `extends`, since the extended profile's steps still need theirs."""
    shipped_files = ShippedFiles({}, {})
    for step, listed in (found for layer in layers for found in _files_keys(layer)):
        assert listed.origin.source
        folder = listed.origin.source.path.parent
        for entry in listed.value if isinstance(listed.value, list) else [listed]:
            with problems.at(entry.origin):
                name = _check(folder, expect(entry.value, str, "a path", '"scripts/measure.py"'))
                shipped_files.entries.setdefault(folder, {})[name] = entry.origin
                shipped_files.listed_by.setdefault((folder, name), set()).add(step)
    return shipped_files


def _files_keys(layer: TomlValue) -> list[tuple[str | None, TomlValue]]:
    steps = layer.table("steps")
    tables: list[tuple[str | None, dict[str, TomlValue]]] = [
        (None, layer.value),
        (None, layer.table("defaults")),
    ]
    tables += ((name, step.value) for name, step in steps.items() if isinstance(step.value, dict))
    return [(step, table["files"]) for step, table in tables if "files" in table]


def _check(folder: Path, written: str) -> str:
    name = posixpath.normpath(written)
    if is_template(name):
        raise BadValueError(
            "`files` cannot hold a template", "List each file, or the folder that holds them."
        )
    if name.startswith("/") or name.split("/")[0] in (".", ".."):
        advice = "List what lies in the profile's folder; a step's `inputs` can name any other file."
        raise BadValueError(f"'{written}' is not inside the profile's folder", advice)
    if not os.path.exists(folder / name):
        beside = (os.path.relpath(path, folder) for path in (folder / name).parent.glob("*"))
        raise BadValueError(f"there is no '{written}' in {folder}", suggest(name, beside))
    return name


def _walk(folder: Path, name: str) -> list[str]:
    if not (folder / name).is_dir():
        return [name]
    # Running a script writes bytecode beside it, which must not count as a change.
    inside = (path for path in (folder / name).rglob("*") if path.is_file())
    names = (path.relative_to(folder) for path in inside)
    return sorted(str(path) for path in names if "__pycache__" not in path.parts)


def _digest(path: Path, origin: Location) -> str:
    import hashlib  # Slow to import, and most profiles list no files.

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]  # as long as the agent's
    except OSError as error:
        raise origin.error(f"cannot read {path}: {error.strerror}", "Check its permissions.") from error
