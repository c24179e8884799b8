"""Lays texts out in aligned columns that fit a width."""

from collections.abc import Sequence

from tui_bench.results.formatting.text import Paint, padded, printable, shortened, width_of, wrapped

_GAP = "  "
_NARROWEST = 8


class TextColumn:
    """Columns that name the row are repeated when a wide grid is split into blocks."""

    def __init__(
        self,
        title: str,
        texts: Sequence[str],
        roles: Sequence[str] = (),
        *,
        unit: str = "",
        right: bool = False,
        names_row: bool = False,
    ) -> None:
        self.title, self.unit = printable(title), printable(unit)
        self.texts, self.roles = [printable(text) for text in texts], roles
        self.right, self.names_row = right, names_row
        self.width = max(self.tight_width(), width_of(self.title))

    def tight_width(self) -> int:
        """The width it needs once its title wraps."""
        words = [min(width_of(word), 2 * _NARROWEST) for word in (*self.title.split(), self.unit)]
        return max(1, *words, *map(width_of, self.texts))


def draw(columns: Sequence[TextColumn], width: int, paint: Paint, headings: Sequence[str] = ()) -> list[str]:
    """Wraps titles if it must, then shortens long names, then continues below with the columns left over.

    `headings` has one for each row, and is shown on a line of its own whenever it changes.
    """
    for column in sorted(columns, key=lambda column: column.tight_width() - column.width):
        if total_width(columns) > width:
            column.width = min(column.width, column.tight_width())
    names = [column for column in columns if column.names_row]
    others = [column for column in columns if not column.names_row]
    for column in others:
        column.width = min(column.width, max(width // 2, _NARROWEST))
    room = width - max((column.width + len(_GAP) for column in others), default=0)
    while total_width(names) > room and (widest := max(names, key=lambda c: c.width)).width > _NARROWEST:
        widest.width -= 1
    if total_width(columns) <= width:
        return _headed(_block(columns, paint), headings, width)

    groups: list[list[TextColumn]] = [[]]
    for column in others:
        if groups[-1] and total_width([*names, *groups[-1], column]) > width:
            groups.append([])
        groups[-1].append(column)
    blocks = [_headed(_block([*names, *group], paint), headings, width) for group in groups]
    return [line for block in blocks for line in ("", *block)][1:]


def with_spreads(figures: Sequence[tuple[str, str]]) -> list[str]:
    """Values, each with its spread if it has one, padded to line up when aligned right."""
    room = max((len(spread) for _, spread in figures), default=0)
    blank = " " * (room and room + len(" ± "))
    return [f"{value} ± {spread:>{room}}" if spread else value + blank for value, spread in figures]


def _headed(block: list[str], headings: Sequence[str], width: int) -> list[str]:
    top = len(block) - len(headings)
    lines = block[:top]
    for place, heading in enumerate(headings):
        if not place or heading != headings[place - 1]:
            lines.append(shortened(heading, width))
        lines.append(block[top + place])
    return lines


def total_width(columns: Sequence[TextColumn]) -> int:
    return max(0, sum(column.width + len(_GAP) for column in columns) - len(_GAP))


def _block(columns: Sequence[TextColumn], paint: Paint) -> list[str]:
    titles = [wrapped(column.title, column.width) for column in columns]
    height = max(map(len, titles), default=0)
    has_units = any(column.unit for column in columns)
    drawn = []
    for column, title in zip(columns, titles, strict=True):
        entries = [(line, "header") for line in [""] * (height - len(title)) + title]
        entries += [(column.unit, "dim")] * has_units
        entries.append(("─" * column.width, "dim"))
        entries += zip(column.texts, column.roles or [""] * len(column.texts), strict=True)
        drawn.append([_painted(column, text, role, paint) for text, role in entries])
    return [_GAP.join(line).rstrip() for line in zip(*drawn, strict=True)]


def _painted(column: TextColumn, text: str, role: str, paint: Paint) -> str:
    text = padded(shortened(text, column.width), column.width, column.right)
    content = text.strip()
    return text.replace(content, paint(content, role), 1) if role and content else text
