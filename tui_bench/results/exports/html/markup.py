"""HTML built so that text is escaped unless it came from here."""

import html
from collections.abc import Iterable

from tui_bench.results.formatting.text import printable


class Markup(str):
    __slots__ = ()


Content = str | Iterable["Content"]


def escaped(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(html.escape("\n".join(map(printable, content.expandtabs(4).split("\n")))))
    return Markup("".join(map(escaped, content)))


def tag(name: str, /, *content: Content, **attributes: str | float | bool | None) -> Markup:
    """`tag("td", "1", class_="best", data_value=1)`. An attribute that is None or False is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Markup(f"<{name}{written}>{escaped(content)}</{name}>")


def _attribute(value: str | float) -> str:
    return f"{value:.1f}" if isinstance(value, float) else escaped(str(value))
