"""Formula text to a tree, with R's operators and precedence. Nothing here runs anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from mixedbook.errors import InputError
from mixedbook.formula.limits import MAX_CHARACTERS, MAX_NESTING

# A name starts with a letter or a dot; beyond ASCII, anything but spaces and typographic marks.
_LETTER = r"[^\x00-\x7f\s‘’“”−–∼˜×]"
_NAME = rf"(?!\.[0-9])(?:[A-Za-z_.]|{_LETTER})(?:[A-Za-z0-9_.]|{_LETTER})*"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    | (?:(?:splines|stats|base|lme4)::)?(?P<name>{_NAME})
    | (?P<quoted>`(?:[^`\\]|\\.)+`)
    | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|“[^”]*”|‘[^’]*’)
    | (?P<operator>%in%|%/%|%%|\*\*|\|\||[<>=!]=|[-+*/^:~|&!<>=(),\[\]%−–∼˜])
    | (?P<other>\S))""",
    re.VERBOSE | re.DOTALL,
)
# Python's spellings, and what a word processor or a PDF makes of a formula.
_SPELLINGS = {"**": "^", "%": "%%", "−": "-", "–": "-", "∼": "~", "˜": "~"}
_TRUTH = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_PRECEDENCE = {
    operator: level
    for level, operators in enumerate(
        ["~", "| ||", "&", "", "< > <= >= == !=", "+ -", "* /", "%% %/% %in%", ":", "", "^"], 1
    )
    for operator in operators.split()
}
_PREFIX = {"!": 4, "-": 10, "+": 10}

Kind = Literal["name", "constant", "call", "chain", "prefix", "parentheses"]


@dataclass(frozen=True)
class Expression:
    """A node of the tree; two are equal if they print alike.

    `value` is the name, the constant, the function or the prefix operator. `tags` are a call's
    keywords ("" for none) or the operators between the parts of a chain such as `a + b - c`.
    """

    text: str
    kind: Kind = field(compare=False)
    value: Any = field(default=None, compare=False)
    parts: tuple["Expression", ...] = field(default=(), compare=False)
    tags: tuple[str, ...] = field(default=(), compare=False)

    def walk(self) -> Iterator["Expression"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def columns(self) -> tuple[str, ...]:
        if self.kind == "name":
            return (self.value,)
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    @property
    def label(self) -> str:
        """The text for tables: a column's name loses its backticks unless that would mislead."""
        if self.kind != "name":
            return self.text
        misleading = self.value == "Intercept" or ":" in self.value
        return f"`{self.value}`" if misleading else self.value

    def unwrapped(self) -> "Expression":
        return self.parts[0].unwrapped() if self.kind == "parentheses" else self

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions


def quote_name(name: str) -> str:
    """A column's name as a formula must spell it, in backticks where needed."""
    if re.fullmatch(_NAME, name) and name not in {*_TRUTH, ".", "Inf"}:
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def column(name: str) -> Expression:
    return Expression(quote_name(name), "name", name)


def _string(value: str) -> Expression:
    return Expression('"' + re.sub(r'(["\\])', r"\\\1", value) + '"', "constant", value)


def _chain(parts: list[Expression], operators: list[str]) -> Expression:
    spaced = [op if op in {"^", ":", "/", "%%", "%/%"} else f" {op} " for op in operators]
    text = "".join(op + part.text for op, part in zip(["", *spaced], parts, strict=True))
    return Expression(text, "chain", None, tuple(parts), tuple(operators))


def _call(function: str, parts: list[Expression], keywords: list[str]) -> Expression:
    if function == "Q" and len(parts) == 1 and isinstance(parts[0].value, str):
        return column(parts[0].value)  # statsmodels' way to quote a name
    for position, (keyword, part) in enumerate(zip(keywords, parts, strict=True)):
        if part.kind != "name":
            continue
        if keyword and keyword not in {"x", "yes", "no"} and part.text in {"T", "F"}:
            parts[position] = Expression(part.text, "constant", part.text == "T")
        elif function == "C" and position > 0:  # a coding, not a column: C(f, Sum)
            parts[position] = Expression(part.text, "constant", part.value)
    inside = ", ".join(
        f"{keyword} = {part.text}" if keyword else part.text
        for keyword, part in zip(keywords, parts, strict=True)
    )
    return Expression(f"{function}({inside})", "call", function, tuple(parts), tuple(keywords))


class _Parser:
    def __init__(self, text: str, pi_is_column: bool) -> None:
        self.text = text
        self.pi_is_column = pi_is_column
        self.tokens = [
            (kind, _SPELLINGS.get(match[kind], match[kind]), match.start(kind))
            for match in _TOKEN.finditer(text.rstrip())
            if (kind := match.lastgroup)
        ] + [("end", "", len(text))] * 2
        self.at = 0
        self.depth = 0

    def peek(self, ahead: int = 0) -> str:
        kind, word, _ = self.tokens[self.at + ahead]
        return word if kind == "operator" else ""

    def accept(self, operator: str) -> bool:
        found = self.peek() == operator
        self.at += found
        return found

    def unexpected(self, wanted: str) -> InputError:
        kind, word, position = self.tokens[self.at]
        before = self.text[max(0, position - 30) : position].strip()
        found = "the end" if kind == "end" else repr(word)
        where = f"after {before!r}" if before else "at the start"
        hint = " Put a name with spaces or symbols in backticks: `like this`."
        return InputError(
            f"Cannot read the formula: expected {wanted} {where}, but found {found}."
            + (hint if kind != "end" else "")
        )

    def close(self, bracket: str) -> None:
        if not self.accept(bracket):
            raise self.unexpected(repr(bracket))

    def expression(self, above: int = 0) -> Expression:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise InputError(f"The formula is nested more than {MAX_NESTING} deep, the limit.")
        left = self.operand()
        while (level := _PRECEDENCE.get(self.peek(), 0)) > above:
            parts, operators = [left], []
            while _PRECEDENCE.get(operator := self.peek()) == level:
                self.at += 1
                operators.append(operator)
                parts.append(self.expression(level - (operator == "^")))  # ^ binds rightwards
            left = _chain(parts, operators)
        self.depth -= 1
        return left

    def operand(self) -> Expression:
        kind, word, _ = self.tokens[self.at]
        if kind in {"end", "other"} or (kind == "operator" and word not in {*_PREFIX, "(", "["}):
            raise self.unexpected("a column or a term")
        self.at += 1
        if kind == "number":
            return Expression(word, "constant", float(word.removesuffix("L")))
        if kind in {"string", "quoted"}:
            inside = re.sub(r"\\([\\`\"'])", r"\1", word[1:-1])
            return _string(inside) if kind == "string" else column(inside)
        if kind == "name":
            return self.named(word)
        if word == "[":
            return self.arguments("c", "]")
        if word == "(":
            inner = self.expression()
            self.close(")")
            return Expression(f"({inner.text})", "parentheses", None, (inner,))
        inner = self.expression(_PREFIX[word])
        return Expression(word + inner.text, "prefix", word, (inner,))

    def named(self, word: str) -> Expression:
        if self.accept("("):
            return self.arguments(word.removeprefix("np."), ")")
        if word in _TRUTH:
            return Expression(word.upper(), "constant", _TRUTH[word])
        if word in {"Inf", "np.inf"}:
            return Expression("Inf", "constant", float("inf"))
        if word == "np.pi" or (word == "pi" and not self.pi_is_column):
            return Expression("pi", "constant", 3.141592653589793)
        return Expression(word, "name", word)

    def arguments(self, function: str, bracket: str) -> Expression:
        parts, keywords = [], []
        while self.peek() != bracket:
            named = self.tokens[self.at][0] == "name" and self.peek(1) == "="
            keywords.append(self.tokens[self.at][1] if named else "")
            self.at += 2 * named
            parts.append(self.expression())
            if not self.accept(","):
                break
        self.close(bracket)
        return _call(function, parts, keywords)


def fill_dots(text: str, left: str, right: str) -> str:
    """With a `.` before the `~`, or nothing at all, as `left`, and each one after it as `right`."""
    pieces: list[str] = []
    fill = left
    for token in _TOKEN.finditer(text):
        if _SPELLINGS.get(token["operator"], token["operator"]) == "~":
            pieces, fill = pieces or [left], f"({right})"
        pieces.append(f" {fill}" if token["name"] == "." else token[0])
    return "".join(pieces)


def parse_expression(text: str, *, pi_is_column: bool = False) -> Expression:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}."
        )
    parser = _Parser(text, pi_is_column)
    tree = parser.expression()
    if parser.tokens[parser.at][0] != "end":
        raise parser.unexpected("an operator such as '+' or '~'")
    return tree
