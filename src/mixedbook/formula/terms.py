"""A formula's tree expanded into terms, by the algebra of R's `terms` and lme4's bars."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.functions import check_functions
from mixedbook.formula.limits import MAX_TERMS
from mixedbook.formula.syntax import Expression, column, fill_dots, parse_expression


def _columns_of(expressions: Iterable[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for part in expressions for name in part.columns))


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction: the product of its parts."""

    parts: tuple[Expression, ...]

    @cached_property
    def label(self) -> str:
        return ":".join(part.label for part in self.parts)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The data columns that it uses."""
        return _columns_of(self.parts)

    def __str__(self) -> str:
        return ":".join(part.text for part in self.parts)


@dataclass(frozen=True)
class Bar:
    """Random effects on one grouping factor; `(x | a/b)` is two of these."""

    terms: tuple[Term, ...]
    intercept: bool
    group: Term
    correlated: bool

    def __str__(self) -> str:
        effects = " + ".join(_spell(self.terms, self.intercept))
        return f"({effects} {'|' if self.correlated else '||'} {self.group})"


def _spell(terms: Sequence[Term], intercept: bool) -> list[str]:
    words = [str(term) for term in terms]
    return (words or ["1"]) if intercept else ["0", *words]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Each edit returns a new one, whose `text` can be fitted."""

    text: str
    outcome: Expression
    terms: tuple[Term, ...]
    intercept: bool
    bars: tuple[Bar, ...]
    offsets: tuple[Expression, ...]

    @property
    def response(self) -> str:
        return self.outcome.label

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Every data column used, the response's first."""
        random = [term for bar in self.bars for term in (*bar.terms, bar.group)]
        parts = [part for term in (*self.terms, *random) for part in term.parts]
        return _columns_of([self.outcome, *parts, *self.offsets])

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The data columns of the fixed terms."""
        return _columns_of(part for term in self.terms for part in term.parts)

    def __str__(self) -> str:
        return self.text

    def edited(self, **changes: object) -> "Formula":
        """With other `terms`, `intercept`, `bars` or `offsets`, written out term by term."""
        new = replace(self, **changes)  # type: ignore[arg-type]
        return parse_formula(f"{new.outcome.text} ~ {new._right_side()}", self.variables)

    def updated(self, new: "str | Formula") -> "Formula":
        """As by R's `update`: in `new`, a dot stands for that side of this formula."""
        text = new.strip() if isinstance(new, str) else None
        filled = fill_dots(text, self.outcome.text, self._right_side()) if text else None
        if filled is None or filled == text:
            return parse_formula(new, self.variables)
        return parse_formula(filled, self.variables).edited()

    def _right_side(self) -> str:
        offsets = [offset.text for offset in self.offsets]
        return " + ".join([*_spell(self.terms, self.intercept), *offsets, *map(str, self.bars)])

    def without_bars(self) -> "Formula":
        return self.edited(bars=())

    def add(self, addition: str | Term | Bar) -> "Formula":
        return parse_formula(f"{self.text} + {addition}", self.variables).edited()

    def drop(self, unwanted: str | Term | Bar) -> "Formula":
        """Without one fixed term (or its label), bar or offset."""
        text = str(unwanted)
        if any(term.label == text for term in self.terms):
            return self.edited(terms=tuple(term for term in self.terms if term.label != text))
        new = parse_formula(f"{self.text} - ({text})", self.variables).edited()
        if new == self.edited():
            raise unknown_name("term", text, [*self.terms, *self.bars])
        return new


Product = frozenset[Expression]


@dataclass
class _Expansion:
    """Expands one side of a formula or of a bar, noting the intercept, bars and offsets."""

    dot: tuple[str, ...] = ()
    used_dot: bool = False
    intercept: bool = True
    order: dict[Expression, int] = field(default_factory=dict)
    bars: list[Bar] = field(default_factory=list)
    offsets: list[Expression] = field(default_factory=list)

    def terms(self, tree: Expression) -> tuple[Term, ...]:
        products = sorted(self.expand(tree, adding=True), key=len)
        return tuple(Term(tuple(sorted(one, key=self.order.__getitem__))) for one in products)

    def expand(self, node: Expression, adding: bool) -> list[Product]:
        node = node.unwrapped()
        if node.kind == "constant":
            if node.text not in {"0", "1"}:
                raise InputError(
                    f"{node.text} cannot be a term. Do arithmetic inside I(), as in I(2 * x), "
                    "and put a column's name in backticks, not quotes."
                )
            self.intercept = (node.text == "1") == adding
            return []
        if node.kind == "prefix" and node.value != "!":
            products = self.expand(node.parts[0], adding == (node.value == "+"))
            return products if node.value == "+" else []
        if node.kind == "chain" and node.tags[0] in {"+", "-"}:
            return self.sum(node, adding)
        if _is_bar(node) or node.is_call("offset"):
            self.set_aside(node, adding)
            return []
        if node.kind == "chain" and node.tags[0] == "^":
            return self.power(node)
        if node.kind == "chain" and set(node.tags) <= {"*", "/", ":", "%in%"}:
            products = self.operand(node.parts[0], node)
            for operator, part in zip(node.tags, node.parts[1:], strict=True):
                products = _combine(operator, products, self.operand(part, node))
            return products
        if node.text == ".":
            if not self.dot:
                raise InputError("'.' stands for the data's other columns, and there are none.")
            self.used_dot = True
            return _distinct(self.variable(column(name)) for name in self.dot)
        return [self.variable(node)]

    def variable(self, node: Expression) -> Product:
        if "~" in node.tags:
            raise InputError("A formula has one '~', between the response and the predictors.")
        check_functions(node)
        if not node.columns:
            raise InputError(f"The term {node.text} uses no column of the data.")
        self.order.setdefault(node, len(self.order))
        return frozenset([node])

    def sum(self, node: Expression, adding: bool) -> list[Product]:
        products: dict[Product, None] = {}
        for operator, part in zip(("+", *node.tags), node.parts, strict=True):
            expanded = self.expand(part, adding == (operator == "+"))
            if operator == "-" and expanded and products.keys().isdisjoint(expanded):
                present = (":".join(sorted(one.text for one in product)) for product in products)
                raise InputError(
                    f"{unknown_name('term to remove:', part.unwrapped().text, present)} A "
                    "difference is I(a - b), and a name with a hyphen needs backticks."
                )
            for product in expanded:
                if operator == "+":
                    products[product] = None
                else:
                    products.pop(product, None)
            _check_count(len(products))
        return list(products)

    def operand(self, part: Expression, whole: Expression) -> list[Product]:
        aside = len(self.bars), len(self.offsets)
        products = self.expand(part, adding=True)
        if aside != (len(self.bars), len(self.offsets)):
            raise InputError(f"In {whole.text}, join a random term or an offset with '+' only.")
        if not products:
            raise InputError(f"In {whole.text}, {part.text} is no term. Do arithmetic inside I().")
        return products

    def power(self, node: Expression) -> list[Product]:
        base, exponent = self.operand(node.parts[0], node), node.parts[1].value
        if len(base) == 1 or not isinstance(exponent, float) or exponent % 1 or exponent < 1:
            raise InputError(
                f"'^' crosses terms, as in (a + b)^2. For a power, write I({node.text})."
            )
        products = base
        for _ in range(min(int(exponent), len(base)) - 1):
            products = _combine(":", base, products)
        return products

    def set_aside(self, node: Expression, adding: bool) -> None:
        if _is_bar(node):
            bars = _bars(node)
            self.bars = self.bars + bars if adding else [b for b in self.bars if b not in bars]
            _check_count(len(self.bars))
        elif not adding:
            if node not in self.offsets:
                raise InputError(f"To subtract an offset, write offset(-({node.text[7:-1]})).")
            self.offsets.remove(node)
        elif len(node.parts) != 1:
            raise InputError(f"{node.text} takes one argument, as in offset(log(exposure)).")
        elif node not in self.offsets:
            check_functions(node.parts[0])
            self.offsets.append(node)


def _check_count(count: int) -> None:
    if count > MAX_TERMS:
        raise InputError(f"The formula expands to more than {MAX_TERMS:,} terms, the limit.")


def _distinct(products: Iterable[Product]) -> list[Product]:
    seen: dict[Product, None] = {}
    for product in products:
        seen[product] = None
        _check_count(len(seen))
    return list(seen)


def _combine(operator: str, left: list[Product], right: list[Product]) -> list[Product]:
    if operator == "/":
        return _distinct([*left, *_combine("%in%", right, left)])
    if operator == "%in%":
        outer = frozenset().union(*right)
        return _distinct(product | outer for product in left)
    crossed = _distinct(a | b for a in left for b in right)
    return crossed if operator == ":" else _distinct([*left, *right, *crossed])


def _is_bar(node: Expression) -> bool:
    if node.is_call("diag", "us") and len(node.parts) == 1:
        node = node.parts[0]
    return node.kind == "chain" and node.tags[0] in {"|", "||"}


def _bars(node: Expression) -> list[Bar]:
    bar = node.parts[0] if node.kind == "call" else node
    effects, groups = _Expansion(), _Expansion()
    terms, factors = effects.terms(bar.parts[0]), groups.terms(bar.parts[1])
    if len(bar.parts) > 2 or effects.bars or groups.bars or effects.offsets or groups.offsets:
        raise InputError(f"({bar.text}) cannot hold another bar or an offset.")
    if not factors:
        raise InputError(f"({bar.text}) needs a grouping column after the bar.")
    if not terms and not effects.intercept:
        raise InputError(f"({bar.text}) has no effects; a random intercept is (1 | group).")
    if "/" in bar.parts[1].unwrapped().tags:  # lme4 writes the innermost first: b:a, then a
        factors = tuple(Term(factor.parts[::-1]) for factor in reversed(factors))
    correlated = bar.tags[0] == "|" and not node.is_call("diag")
    return [Bar(terms, effects.intercept, factor, correlated) for factor in factors]


def parse_formula(text: str | Formula, columns: Iterable[str] = ()) -> Formula:
    """Parse an lme4 formula. The data's `columns` only give `.` and `pi` their meaning."""
    if isinstance(text, Formula):
        return text
    if not isinstance(text, str):
        raise InputError(
            f"The formula must be text such as 'y ~ x + (1 | g)', not {type(text).__name__}."
        )
    return _parse(text.strip(), tuple(columns) if "." in text or "pi" in text else ())


@lru_cache(maxsize=256)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    if "~" not in text.translate({ord("∼"): "~", ord("˜"): "~"})[1:]:
        raise InputError("A formula needs a response, '~' and predictors: y ~ x + (1 | g).")
    tree = parse_expression(text, pi_is_column="pi" in columns)
    if tree.tags != ("~",):
        raise InputError("A formula has one '~', between the response and the predictors.")
    outcome, right = tree.parts[0].unwrapped(), tree.parts[1]
    if right.kind == "chain" and _is_bar(right):
        raise InputError("Put each random term in parentheses, as in y ~ x + (1 | g).")
    for part in outcome.parts if outcome.is_call("cbind") else [outcome]:
        check_functions(part)
    if not outcome.columns:
        raise InputError(f"The response {outcome.text} uses no column; put names in backticks.")
    expansion = _Expansion(dot=tuple(name for name in columns if name not in outcome.columns))
    terms = expansion.terms(right)
    bars, offsets = tuple(expansion.bars), tuple(expansion.offsets)
    for term in (*terms, *(term for bar in bars for term in (*bar.terms, bar.group))):
        if outcome in term.parts:
            raise InputError(f"The response {outcome.text} is also on the right of the '~'.")
    formula = Formula(text, outcome, terms, expansion.intercept, bars, offsets)
    return formula.edited() if expansion.used_dot else formula
