"""Reads a bash command far enough to tell what surrounds each value in it."""

import re
from enum import Enum, auto
from typing import Any, NamedTuple

SLOT = "\0"  # stands for a value; no real command holds one


class QuoteContext(Enum):
    BARE = auto()
    SINGLE = auto()  # '…'
    DOUBLE = auto()  # "…"
    ANSI = auto()  # $'…'
    COMMENT = auto()
    HEREDOC = auto()
    QUOTED_HEREDOC = auto()
    PARAMETER = auto()  # after the operator of ${X:-…}
    ARITHMETIC = auto()  # $((…)), a subscript or an offset
    BACKTICKS = auto()
    NESTED_QUOTES = auto()  # quotes inside a quoted ${…}, which versions of bash read differently
    ESCAPED = auto()  # straight after \ or $
    DELIMITER = auto()  # the word that ends a heredoc


class Slot(NamedTuple):
    context: QuoteContext
    starts_command: bool = False  # where `if` or `A=1` would be syntax
    in_pattern: bool = False  # in [[ ]] or {a,b}, where punctuation that is plain elsewhere is syntax
    after_name: bool = False  # after $NAME or ~, which letters would lengthen
    redirects: bool = False  # before < or >, where digits would name a descriptor
    in_quoted_default: bool = False  # in "${X:-…}", whose inner quotes end no name and hide no brace
    heredoc: "Heredoc | None" = None


class Heredoc(NamedTuple):
    delimiter: str
    quoted: bool
    strips_tabs: bool


_LEADS_COMMAND = frozenset(["!", "{", "do", "elif", "else", "if", "in", "then", "time", "until", "while"])
_ASSIGNMENT = re.compile(r"[\w\0]+(\[.*\])?\+?=")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_REDIRECT = re.compile(r"[0-9\0]*[<>](?!\()")
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
_PARAMETER = re.compile(r"[#!]?(?:\w+|[-@*#?$!])?")
_OPERATOR = re.compile(r":?[-=?+]|[#%/^,]")


def find_slots(command: str) -> list[Slot]:
    reader = _Reader(command)
    reader.commands()
    return reader.slots


class _Reader:
    def __init__(self, text: str, heredoc: Heredoc | None = None) -> None:
        self.text = text
        self.at = 0
        self.slots: list[Slot] = []
        self._heredoc = heredoc
        self._name_end = -1  # where the last $NAME ended
        self._pending: list[Heredoc] = []

    def commands(self, nested: bool = False) -> None:
        """Read to the end or, when nested, past the `)` that closes a `$(`."""
        parentheses = cases = 0
        starts_command, in_test = True, False
        while self.at < len(self.text):
            char = self.text[self.at]
            if self._take("\\\n") or self._take(" ") or self._take("\t") or self._take("<<<"):
                continue
            if char == "#":
                self._flat(QuoteContext.COMMENT, self._find("\n"))
            elif self._double_parentheses("(("):
                pass
            elif heredoc := _HEREDOC.match(self.text, self.at):
                delimiter = re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", r"\1\2\3", heredoc[2])
                self._pending.append(Heredoc(delimiter, delimiter != heredoc[2], bool(heredoc[1])))
                self._flat(QuoteContext.DELIMITER, heredoc.end())
            elif self._ends_word():
                self.at += 1
                starts_command = starts_command or char not in "<>"
                if char == "\n":
                    self._heredoc_bodies()
                elif char == "(":
                    parentheses += 1
                elif char == ")" and parentheses:
                    parentheses -= 1
                elif char == ")" and nested and not cases:  # In a `case`, it ends a pattern.
                    return
            else:
                word = self._word(starts_command, in_test)
                if starts_command:
                    cases = max(0, cases + (word == "case") - (word == "esac"))
                in_test = word != "]]" and (in_test or (starts_command and word == "[["))
                leads = starts_command and (word in _LEADS_COMMAND or bool(_ASSIGNMENT.match(word)))
                starts_command = leads or (word == "in" and cases > 0)

    def _word(self, starts_command: bool, in_test: bool) -> str:
        start, known = self.at, len(self.slots)
        while self.at < len(self.text) and not self._ends_word():
            char = self.text[self.at]
            if char == SLOT:
                before = self.text[start : self.at]
                self.slots.append(
                    Slot(
                        QuoteContext.BARE,
                        starts_command=starts_command and not _ASSIGNMENT.match(before),
                        in_pattern=in_test or before.count("{") > before.count("}"),
                        after_name=self.at == self._name_end or before.endswith("~"),
                        redirects=bool(_REDIRECT.match(self.text, self.at)),
                        heredoc=self._heredoc,
                    )
                )
                self.at += 1
            elif char == "[" and starts_command and _NAME.fullmatch(self.text, start, self.at):
                self.at += 1
                self._arithmetic("[", "]")
            elif self._take("<(") or self._take(">("):
                self.commands(nested=True)
            elif not self._quotes():
                self._expansion(quoted=False)
        word = self.text[start : self.at]
        if word.count("{") > word.count("${"):
            self.slots[known:] = [
                slot._replace(in_pattern=slot.in_pattern or slot.in_quoted_default)
                for slot in self.slots[known:]
            ]
        return word

    def _ends_word(self) -> bool:
        return self.text[self.at] in " \t\n;&|()<>" and not self.text.startswith(("<(", ">("), self.at)

    def _quotes(self) -> bool:
        if self._take("'"):
            self._flat(QuoteContext.SINGLE, self._find("'") + 1)
        elif self._take("$'"):
            self._escaped_until("'", QuoteContext.ANSI)
        elif self._take('"'):
            self._expanding(QuoteContext.DOUBLE, '"')
        else:
            return False
        return True

    def _expanding(self, context: QuoteContext, end: str = "") -> None:
        """Text in which only \\, $ and ` are special."""
        while self.at < len(self.text) and not (end and self._take(end)):
            if not self._slot(context):
                self._expansion(quoted=True)

    def _expansion(self, quoted: bool) -> None:
        """Read one expansion, escape or plain character."""
        if self._double_parentheses("$(("):
            return
        if self._take("$("):
            self.commands(nested=True)
        elif self._take("$["):
            self._arithmetic("[", "]")
        elif self._take("${"):
            self._parameter(quoted)
        elif self._take("`"):
            self._escaped_until("`", QuoteContext.BACKTICKS)
        elif self._take("\\\n"):
            if self._name_end == self.at - 2:  # Bash joins the lines before it reads the name.
                self._name_end = self.at
        elif self._take("\\"):
            self._flat(QuoteContext.ESCAPED, self.at + 1)
        elif self._take("$"):
            if name := _NAME.match(self.text, self.at):
                self.at = self._name_end = name.end()
            elif not self._take("$"):
                self._slot(QuoteContext.ESCAPED)
        else:
            self.at += 1

    def _parameter(self, quoted: bool) -> None:
        self._skip(_PARAMETER)
        if self._take("["):
            self._arithmetic("[", "]")
        if not self._skip(_OPERATOR):
            self._arithmetic("{", "}")
            return
        known = len(self.slots)
        while self.at < len(self.text) and not self._take("}"):
            if quoted and self._take("'"):
                self._flat(QuoteContext.NESTED_QUOTES, self._find("'") + 1)
            elif not (self._slot(QuoteContext.PARAMETER) or self._quotes()):
                self._expansion(quoted)
        if quoted:
            self._amend(known, in_quoted_default=True)

    def _double_parentheses(self, opening: str) -> bool:
        """Read arithmetic, if it is that. In `((a) | b)` they close apart, and hold commands."""
        start, known = self.at, len(self.slots)
        if not self._take(opening):
            return False
        self._arithmetic("(", ")")
        if self._take(")") or self.at >= len(self.text):
            return True
        self.at = start
        del self.slots[known:]
        return False

    def _arithmetic(self, opening: str, closing: str) -> None:
        depth = 1
        while depth and self.at < len(self.text):
            depth += (self.text[self.at] == opening) - (self.text[self.at] == closing)
            known = len(self.slots)
            if self._quotes():  # They hide brackets, but what is in them is still evaluated.
                self._amend(known, context=QuoteContext.ARITHMETIC)
            elif not self._slot(QuoteContext.ARITHMETIC):
                self._expansion(quoted=True)

    def _escaped_until(self, end: str, context: QuoteContext) -> None:
        while self.at < len(self.text) and not self._take(end):
            escapes = self._take("\\") or (
                context is QuoteContext.BACKTICKS and self.text[self.at - 1] == "$"
            )
            self._flat(QuoteContext.ESCAPED if escapes else context, self.at + 1)

    def _heredoc_bodies(self) -> None:
        while self._pending:
            heredoc = self._pending.pop(0)
            tabs = "\t*" if heredoc.strips_tabs else ""
            last = re.compile(rf"^{tabs}{re.escape(heredoc.delimiter)}$|\Z", re.MULTILINE)
            end = next(last.finditer(self.text, self.at))
            body = _Reader(self.text[self.at : end.start()], heredoc)
            if heredoc.quoted:
                body._flat(QuoteContext.QUOTED_HEREDOC, len(body.text))
            else:
                body._expanding(QuoteContext.HEREDOC)
            self.slots += body.slots
            self.at = end.start()
            self._flat(QuoteContext.DELIMITER, end.end())

    def _slot(self, context: QuoteContext) -> bool:
        after_name = self.at == self._name_end
        if found := self._take(SLOT):
            self.slots.append(Slot(context, after_name=after_name, heredoc=self._heredoc))
        return found

    def _amend(self, first: int, **fields: Any) -> None:
        self.slots[first:] = [slot._replace(**fields) for slot in self.slots[first:]]

    def _flat(self, context: QuoteContext, end: int) -> None:
        """Read up to `end`, with nothing special on the way."""
        self.slots += [Slot(context, heredoc=self._heredoc)] * self.text.count(SLOT, self.at, end)
        self.at = end

    def _find(self, char: str) -> int:
        found = self.text.find(char, self.at)
        return len(self.text) if found < 0 else found

    def _take(self, prefix: str) -> bool:
        if found := self.text.startswith(prefix, self.at):
            self.at += len(prefix)
        return found

    def _skip(self, pattern: re.Pattern[str]) -> bool:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return bool(found)
