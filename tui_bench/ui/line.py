"""A line on the screen, as pieces of text with a role each. Nothing here is ever read as markup."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from tui_bench.results.formatting.text import printable

Piece = tuple[str, str]  # text, and roles of the theme between spaces
Line = list[Piece]

GAP: Piece = ("  ", "")


def text_width(text: str) -> int:
    return cell_len(printable(text))


def width_of(line: Iterable[Piece]) -> int:
    return sum(text_width(text) for text, _ in line)


def fitted(line: Line, width: int, right: bool = False) -> Line:
    """Padded, or cut with an ellipsis, to exactly this width."""
    spare = width - width_of(line)
    if spare >= 0:
        return [(" " * spare, ""), *line] if right else [*line, (" " * spare, "")]
    kept: Line = []
    for text, role in line if width > 0 else ():
        text = printable(text)
        if cell_len(text) >= width:
            return [*kept, (set_cell_size(text, width - 1) + "…", role)]
        kept.append((text, role))
        width -= cell_len(text)
    return kept


def joined(parts: Iterable[Line], between: Piece = GAP) -> Line:
    return [piece for part in parts if part for piece in (between, *part)][1:]


def apart(left: Line, right: Line, width: int) -> Line:
    """One line at each end of the width. The left one is cut if both do not fit."""
    return [*fitted(left, width - width_of(right) - 1), (" ", ""), *right]


def folded(text: str, role: str, width: int) -> list[Line]:
    """Keeps the text's own lines and spaces, and breaks at a space where it can."""
    lines: list[Line] = []
    width = max(width, 2)
    for written in text.split("\n"):
        rest = printable(written.expandtabs(4))
        while cell_len(rest[: 2 * width]) > width:
            head = chop_cells(rest[: 2 * width], width)[0]
            space = head.rfind(" ", len(head) // 2)
            head = head[: space + 1] or head
            lines.append([(head, role)])
            rest = rest[len(head) :]
        lines.append([(rest, role)])
    return lines


def placard(text: str, width: int) -> list[Line]:
    """What an empty pane says."""
    return [[], *([(" ", ""), *line] for line in folded(text, "dim", width - 2))]


def labelled(entries: Sequence[tuple[str, str, str]], width: int) -> list[Line]:
    """Labels in a column, each with its text and the text's role. One with no text is left out."""
    entries = [entry for entry in entries if entry[1]]
    indent = min(max((text_width(label) for label, _, _ in entries), default=0), width // 3)
    return [
        [*fitted([("" if turn else label, "dim")], indent), GAP, *line]
        for label, text, role in entries
        for turn, line in enumerate(folded(text, role, width - indent - 2))
    ]


def aligned(rows: Sequence[Sequence[Line]], right: Sequence[int] = ()) -> list[Line]:
    """Rows of cells in columns. Those at the places in `right` keep to the right."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    return [
        joined(fitted(cell, widths[place], place in right) for place, cell in enumerate(row) if widths[place])
        for row in rows
    ]


def bar(shares: Iterable[tuple[float, str]], width: int) -> Line:
    """Fractions of the whole, end to end. What is left is a thinner line."""
    line: Line = []
    reached, drawn = 0.0, 0
    for share, role in shares:
        reached += share
        cells = min(max(round(reached * width) - drawn, share > 0), width - drawn)
        line.append(("━" * cells, role))
        drawn += cells
    return [*line, ("─" * (width - drawn), "faint")]
