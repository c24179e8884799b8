"""Writes values into a command so that bash reads each as the text it is."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial

from tui_bench.profile.problems import BadValueError
from tui_bench.profile.templates.shell import SLOT, Heredoc, QuoteContext, Slot, find_slots
from tui_bench.profile.values import describe

_is_plain = re.compile(r"[\w@%+=:,./-]+").fullmatch
_is_word = re.compile(r"\w+").fullmatch
_is_number = re.compile(r"-?[0-9]+").fullmatch
_KEYWORDS = "case coproc do done elif else esac fi for function if in select then time until while"
_IN_DOUBLE = str.maketrans({char: f"\\{char}" for char in '\\$`"'})
_IN_HEREDOC = str.maketrans({char: f"\\{char}" for char in "\\$`"})
_IN_ANSI = str.maketrans({char: f"\\{char}" for char in "\\'"})

_COMMON_SLOTS = (Slot(QuoteContext.BARE), Slot(QuoteContext.DOUBLE))

_SET_FIRST = 'Set a shell variable first, as in v={{ value }}, and write "${v}" here.'
_REFUSALS = {
    QuoteContext.ARITHMETIC: ("in shell arithmetic, which takes only whole numbers", _SET_FIRST),
    QuoteContext.BACKTICKS: ("in `backticks`", "Write $(…) instead."),
    QuoteContext.NESTED_QUOTES: ("in single quotes inside a quoted ${…}", "Remove the single quotes."),
    QuoteContext.ESCAPED: ("straight after \\ or $", "Remove or escape that character, or add `| raw`."),
    QuoteContext.DELIMITER: ("as the word that ends a heredoc", "Write a fixed word, such as EOF."),
}


class Skeleton:
    """A command's own text, with gaps for its values."""

    def __init__(self, pieces: tuple[str, ...]) -> None:
        self._text = SLOT.join(pieces)
        self._pattern = "%s".join(piece.replace("%", "%%") for piece in pieces)
        self._slots = find_slots(self._text) if len(pieces) > 1 else []
        # Bash 5.2 misreads a backslash in an array that is assigned inside $(…) or <(…).
        self._quote = partial(_quote, apostrophe="'\"'\"'") if "=(" in self._text else _quote
        self._heredocs = {slot.heredoc for slot in self._slots if slot.heredoc}
        for slot in self._slots:
            if slot.context in (QuoteContext.ESCAPED, QuoteContext.DELIMITER):
                place, advice = _REFUSALS[slot.context]
                raise BadValueError(f"a value cannot stand {place}", advice)

    def fill(self, values: Sequence[str]) -> str:
        command = self._pattern % tuple(map(self._quote, values, self._slots))
        for heredoc in self._heredocs:
            if _count_ends(heredoc, command) > _count_ends(heredoc, self._text):
                cause = f"a value holds the line '{heredoc.delimiter}', which would end its heredoc"
                raise BadValueError(cause, "End the heredoc with another word.")
        return command


skeleton = lru_cache(maxsize=256)(Skeleton)


def _count_ends(heredoc: Heredoc, command: str) -> int:
    # Inside $(…), bash also stops at a line that starts with the word and holds a parenthesis.
    return len(re.findall(rf"(?m)^\t*{re.escape(heredoc.delimiter)}(?:$|.*\))", command))


def _quote(value: str, slot: Slot, apostrophe: str = "'\\''") -> str:
    context = slot.context
    if slot in _COMMON_SLOTS and _is_plain(value):
        return value
    if slot.after_name and (slot.in_quoted_default or context is QuoteContext.HEREDOC):
        raise BadValueError("here, a value cannot stand straight after $NAME", "Write ${NAME}.")
    if slot.in_quoted_default and _could_expand(value, in_braces=slot.in_pattern):
        raise BadValueError(
            f'{describe(value)} cannot stay text in "${{…}}", where braces expand', _SET_FIRST
        )
    if slot.heredoc:
        _check_in_heredoc(value, slot, slot.heredoc)
    if context is QuoteContext.BARE:
        return value if _can_stand_bare(value, slot) else "'" + value.replace("'", apostrophe) + "'"
    if context is QuoteContext.DOUBLE:
        return ('""' if slot.after_name else "") + _in_double(value)
    if context is QuoteContext.SINGLE:
        return value.replace("'", apostrophe)
    if context is QuoteContext.ANSI:
        return value.translate(_IN_ANSI)
    if context is QuoteContext.COMMENT:
        return value.replace("\n", " ")
    if context is QuoteContext.HEREDOC:
        return value.translate(_IN_HEREDOC)
    if context is QuoteContext.QUOTED_HEREDOC:
        return value
    if context is QuoteContext.PARAMETER:
        return value if _is_word(value) and not slot.after_name else f'"{_in_double(value)}"'
    if (_is_number if context is QuoteContext.ARITHMETIC else _is_plain)(value):
        return value
    place, advice = _REFUSALS[context]
    raise BadValueError(f"{describe(value)} cannot stay text {place}", advice)


def _in_double(value: str) -> str:
    # Inside "${X:-…}", bash looks for the end of <( even between quotes.
    return value.translate(_IN_DOUBLE).replace("<(", '<""(').replace(">(", '>""(')


def _could_expand(value: str, in_braces: bool) -> bool:
    if in_braces:
        return bool(re.search(r"[{},']|\.\.", value))
    return ("," in value or ".." in value) and ("{" in value or "}" in value)


def _can_stand_bare(value: str, slot: Slot) -> bool:
    return bool(
        _is_plain(value)
        and not slot.after_name
        and not (slot.starts_command and ("=" in value or value in _KEYWORDS.split()))
        and not (slot.in_pattern and not (_is_word(value) or _is_number(value)))
        and not (slot.redirects and value.isdigit())
    )


def _check_in_heredoc(value: str, slot: Slot, heredoc: Heredoc) -> None:
    if "\x01" in value or "\x7f" in value:  # Bash uses these as marks of its own, and can lose them here.
        raise BadValueError(
            f"{describe(value)} holds a control character that a heredoc may drop", _SET_FIRST
        )
    if heredoc.strips_tabs and (value.startswith("\t") or "\n\t" in value):
        raise BadValueError(f"<<- would strip the tabs of {describe(value)}", "Write << instead.")
    if slot.context not in (QuoteContext.HEREDOC, QuoteContext.QUOTED_HEREDOC) and (
        "\n" in value or "\\" in value
    ):
        raise BadValueError(f"{describe(value)} cannot stay text in an expansion in a heredoc", _SET_FIRST)
