"""What is wrong with a profile, and where it was written."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tui_bench.core.errors import UserError

_SHOWN_WIDTH = 160


class SourceFile:
    """One file of a profile."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text

    @property
    def shown(self) -> str:
        folder = Path.cwd()
        return str(self.path.relative_to(folder) if self.path.is_relative_to(folder) else self.path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def spans(self) -> dict[tuple[str | int, ...], tuple[int, int]]:
        from tui_bench.profile.locator import Locator  # Few runs need a line number.

        return Locator(self.text).spans


class Problem(NamedTuple):
    file: str  # empty for a flag
    line: int  # 0 when no one line is at fault
    key: str
    text: str  # the line, as written
    cause: str
    suggestion: str

    @property
    def where(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(part for part in (place, self.key) if part)

    def __str__(self) -> str:
        lines = [f"{self.where}: {self.cause}"]
        if self.text:
            cut = "…" if len(self.text) > _SHOWN_WIDTH else ""
            lines.append(f"  {self.line:>4} | {self.text[:_SHOWN_WIDTH]}{cut}")
        if self.suggestion:
            lines.append(f"  {self.suggestion}")
        return "\n".join(lines)


class ProfileError(UserError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        count = [f"{len(self.problems)} problems:"] if len(self.problems) > 1 else []
        return "\n\n".join(count + [str(problem) for problem in self.problems])


class BadValueError(Exception):
    """Raised by code that does not know where the value was written. `Location.blame` adds that."""

    def __init__(self, cause: str, suggestion: str, near: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.suggestion = suggestion
        self.near = near  # a word that picks out the line in a value of many lines


class Location(NamedTuple):
    """A key of a file or, with no source, a flag."""

    source: SourceFile | None
    keys: tuple[str | int, ...] = ()

    def child(self, key: str | int) -> "Location":
        return Location(self.source, (*self.keys, key))

    def problem(self, cause: str, suggestion: str, near: str = "") -> Problem:
        key = ".".join(key for key in self.keys if isinstance(key, str))
        if self.source is None:
            return Problem("", 0, key, "", cause, suggestion)
        first, last = self.source.spans.get(self.keys, (0, 0))
        lines = self.source.lines
        word = re.compile(rf"(?<!\w){re.escape(near)}(?!\w)")
        line = next((n for n in range(first, last + 1) if near and word.search(lines[n - 1])), first)
        text = lines[line - 1].strip() if line else ""
        return Problem(self.source.shown, line, key, text, cause, suggestion)

    def error(self, cause: str, suggestion: str, near: str = "") -> ProfileError:
        return ProfileError([self.problem(cause, suggestion, near)])

    def blame(self, error: BadValueError) -> ProfileError:
        return self.error(error.cause, error.suggestion, error.near)


class ProblemList:
    """Gathers problems, so that the user sees all of them at once."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, origin: Location, cause: str, suggestion: str, near: str = "") -> None:
        self.found.append(origin.problem(cause, suggestion, near))

    @contextmanager
    def at(self, origin: Location) -> Iterator[None]:
        """Note the block's failure and go on after it."""
        try:
            yield
        except BadValueError as error:
            self.found += origin.blame(error).problems
        except ProfileError as error:
            self.found += error.problems
        except RecursionError:
            self.add(origin, "values are nested, or read each other, too deeply", "Shorten the chain.")

    def raise_any(self) -> None:
        if self.found:
            raise ProfileError(sorted(self.found, key=lambda problem: (problem.file, problem.line)))
