"""Templates: strings whose `{{ }}` and `{% %}` are filled in for each job."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from tui_bench.profile.problems import BadValueError
from tui_bench.profile.templates.quoting import skeleton
from tui_bench.profile.templates.shell import SLOT
from tui_bench.profile.values import check_length, freeze, text

_PLAIN_NAME = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}")
_SCALARS = frozenset([str, int, float, bool])


class Template(NamedTuple):
    reads: tuple[str, ...]  # dotted where the template names a key, as in "host.home"
    render: Callable[..., Any]  # takes the value of each read's first name


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def lone_expression(source: str) -> str | None:
    """What is inside the braces, if the string is one `{{ }}` alone."""
    source = source.strip() if "\n" in source else source
    if not (source.startswith("{{") and source.endswith("}}")):
        return None
    depth = 0
    for brace in re.findall(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|([{}])""", source[2:-2]):
        depth += (brace == "{") - (brace == "}")
        if depth < 0:
            return None
    return source[2:-2].removeprefix("-").removesuffix("-")


def value_template(source: str, known: Collection[str]) -> Template:
    """Gives text or, for one `{{ }}` alone, that value with its type."""
    expression = lone_expression(source)
    if expression is not None and expression.strip() in known:
        return Template((expression.strip(),), freeze)
    if expression is not None:
        return _typed_template(f"{{{{ {expression} }}}}", known)
    if plain := _plain_names(source, known):
        pieces, names = plain
        pattern = "%s".join(piece.replace("%", "%%") for piece in pieces)
        return Template(names, lambda *values: _bounded(pattern % tuple(map(text, values))))
    reads, render = _compile(source, known, text)
    return Template(reads, lambda *values: freeze(render(values)))


def command_template(source: str, known: Collection[str]) -> Template:
    """Gives a bash command in which every value is quoted for the place where it stands."""
    plain = _plain_names(source, known)
    if not plain:
        return _engine_command(source, known)
    pieces, names = plain
    fill = skeleton(pieces).fill

    def render(*values: Any) -> str:
        if _SCALARS.issuperset(map(type, values)):
            return fill(list(map(text, values)))
        from tui_bench.profile.templates.jinja import mark_words

        marked = [*map(mark_words, values), ""]
        return _quote_marked("".join(piece + words for piece, words in zip(pieces, marked, strict=True)))

    return Template(names, render)


def _bounded(rendered: str) -> str:
    check_length(len(rendered))
    return rendered


def _plain_names(source: str, known: Collection[str]) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The text around and the names in a template that needs no engine, as most do."""
    parts = _PLAIN_NAME.split(source)
    pieces, names = tuple(parts[::2]), tuple(parts[1::2])
    if any(is_template(piece) or piece.endswith("{") for piece in pieces):
        return None
    return (pieces, names) if all(name in known for name in names) else None


def _typed_template(source: str, known: Collection[str]) -> Template:
    from tui_bench.profile.templates import jinja

    reads, render = _compile(source, known, jinja.keep_value)

    def evaluate(*values: Any) -> Any:
        kept: list[Any] = []
        render(values, _keep=kept.append)
        return kept[0]

    return Template(reads, evaluate)


def _engine_command(source: str, known: Collection[str]) -> Template:
    from tui_bench.profile.templates import jinja

    reads, render = _compile(source, known, jinja.mark_words)
    return Template(reads, lambda *values: _quote_marked(render(values)))


def _quote_marked(marked: str) -> str:
    parts = marked.split(SLOT)
    if len(parts) % 2 == 0:
        raise BadValueError(
            "a value is cut in two, or holds a NUL byte", "Filter values, not captured blocks."
        )
    return skeleton(tuple(parts[::2])).fill(parts[1::2])


def _compile(
    source: str, known: Collection[str], finalizer: Callable[..., str]
) -> tuple[tuple[str, ...], Callable[..., str]]:
    from tui_bench.profile.templates.jinja import Compiled

    compiled = Compiled(source, finalizer)
    # MiniJinja misjudges whether a name that the template also assigns comes from outside.
    reads = [read for read in compiled.reads if root(read) not in compiled.assigned]
    reads += sorted(name for name in compiled.assigned if name in known)
    names = [root(read) for read in reads]
    return tuple(reads), lambda values, **more: compiled.render(dict(zip(names, values, strict=True), **more))


def root(read: str) -> str:
    return read.partition(".")[0]
