"""`load(path)`: a JSON, TOML or CSV file of cases."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from tui_bench.profile.files import parse_toml, read_text
from tui_bench.profile.problems import BadValueError, Source
from tui_bench.profile.values import freeze, guess

_is_grouped = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}").fullmatch


def load_cases(path: Path) -> Any:
    readers = {".json": _json, ".toml": parse_toml, ".csv": _rows, ".tsv": _rows}
    if path.suffix.lower() not in readers:
        raise BadValueError(f"load() cannot tell the format of {path.name}", "Name it .json, .toml or .csv.")
    return freeze(readers[path.suffix.lower()](Source(path, read_text(path))))


def _json(source: Source) -> Any:
    try:
        return json.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise BadValueError(f"{source.shown} is not valid JSON: {error}", "Mend that file.") from error


def _rows(source: Source) -> list[dict[str, Any]]:
    text = source.text
    heading = text.lstrip().partition("\n")[0]
    delimiter = max(",;\t|", key=heading.count)
    if len(heading) == 5 and heading.startswith("sep="):  # Excel's own note of the delimiter
        delimiter, text = heading[4], text.replace(heading, "", 1)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise BadValueError(f"{source.shown}:{reader.line_num}: {error}", "Check its quotes.") from error
    names = lines[0][1] if lines else []
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise BadValueError(f"{source.shown} has two columns named '{twice[0]}'", "Rename one.")
    rows = []
    for number, cells in lines[1:]:
        # Semicolons go with decimal commas, where a point groups thousands.
        if delimiter == ";" and (grouped := next(filter(_is_grouped, cells), "")):
            cause = f"{source.shown}:{number}: {grouped} may be a fraction or a whole number"
            raise BadValueError(
                cause, "Save the file without thousands separators, or with commas between cells."
            )
        named = {name: guess(cell) for name, cell in zip(names, cells, strict=False) if name}
        unnamed = [cell for place, cell in enumerate(cells) if cell and not any(names[place : place + 1])]
        if unnamed or len(named) < len(list(filter(None, names))):
            cause = f"{source.shown}:{number} has {len(cells)} cells, which do not match the header's names"
            raise BadValueError(
                cause, "Start the file with the columns' names, and give each row a cell for each."
            )
        rows.append(named)
    return rows
