"""Lays texts out in aligned columns that fit a width."""

from collections.abc import Sequence

from tui_bench.results.formatting.text import Paint, padded, printable, shortened, width_of, wrapped

_GAP = "  "
_NARROWEST = 8


class Strip:
    """One column of texts. Those that name the row are repeated when the grid is split."""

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


def draw(strips: Sequence[Strip], width: int, paint: Paint, headings: Sequence[str] = ()) -> list[str]:
    """Wraps titles if it must, then shortens long names, then continues below with the columns left over.

    `headings` has one for each row, and is shown on a line of its own whenever it changes.
    """
    for strip in sorted(strips, key=lambda strip: strip.tight_width() - strip.width):
        if span(strips) > width:
            strip.width = min(strip.width, strip.tight_width())
    names = [strip for strip in strips if strip.names_row]
    others = [strip for strip in strips if not strip.names_row]
    for strip in others:
        strip.width = min(strip.width, max(width // 2, _NARROWEST))
    room = width - max((strip.width + len(_GAP) for strip in others), default=0)
    while span(names) > room and (widest := max(names, key=lambda s: s.width)).width > _NARROWEST:
        widest.width -= 1
    if span(strips) <= width:
        return _headed(_block(strips, paint), headings, width)

    groups: list[list[Strip]] = [[]]
    for strip in others:
        if groups[-1] and span([*names, *groups[-1], strip]) > width:
            groups.append([])
        groups[-1].append(strip)
    blocks = [_headed(_block([*names, *group], paint), headings, width) for group in groups]
    return [line for block in blocks for line in ("", *block)][1:]


def with_spreads(figures: Sequence[tuple[str, str]]) -> list[str]:
    """Values, each with its spread if it has one, that line up when they keep to the right."""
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


def span(strips: Sequence[Strip]) -> int:
    return max(0, sum(strip.width + len(_GAP) for strip in strips) - len(_GAP))


def _block(strips: Sequence[Strip], paint: Paint) -> list[str]:
    titles = [wrapped(strip.title, strip.width) for strip in strips]
    height = max(map(len, titles), default=0)
    has_units = any(strip.unit for strip in strips)
    columns = []
    for strip, title in zip(strips, titles, strict=True):
        entries = [(line, "header") for line in [""] * (height - len(title)) + title]
        entries += [(strip.unit, "dim")] * has_units
        entries.append(("─" * strip.width, "dim"))
        entries += zip(strip.texts, strip.roles or [""] * len(strip.texts), strict=True)
        columns.append([_painted(strip, text, role, paint) for text, role in entries])
    return [_GAP.join(line).rstrip() for line in zip(*columns, strict=True)]


def _painted(strip: Strip, text: str, role: str, paint: Paint) -> str:
    text = padded(shortened(text, strip.width), strip.width, strip.right)
    core = text.strip()
    return text.replace(core, paint(core, role), 1) if role and core else text
