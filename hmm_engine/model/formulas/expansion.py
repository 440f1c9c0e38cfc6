"""A formula's operators expanded into terms by formulaic, with a limit on how many there may be along the way."""

import functools
import math
from collections.abc import Callable
from typing import Any

from ...errors import ModelError

MAX_COLUMNS = 1000
_MOST_TERMS = 5 * MAX_COLUMNS  # before '-' has removed any
_MOST_PRODUCTS = 100_000
_TOO_MANY = (
    f"The formula has more than {MAX_COLUMNS:,} terms, which is the limit. For the interactions up to some order, "
    "write (a + b + c)**2."
)


def expand(text: str) -> Any:
    import formulaic

    terms = formulaic.Formula(text, _ordering="none", _parser=_parser())
    if len(terms) > MAX_COLUMNS + 1:
        raise ModelError(_TOO_MANY)
    return terms


@functools.cache
def _parser() -> Any:
    from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver

    class Resolver(DefaultOperatorResolver):
        @property
        def operators(self) -> list[Any]:
            operators = super().operators
            by_symbol = {each.symbol: each for each in operators}
            for symbol in ("*", ":"):
                by_symbol[symbol]._to_terms = _limited(by_symbol[symbol]._to_terms)
            for symbol in ("**", "^"):
                by_symbol[symbol]._to_terms = _by_steps(by_symbol[":"]._to_terms)
            return operators

    return DefaultFormulaParser(operator_resolver=Resolver())


def _limited(product: Callable[..., Any]) -> Callable[..., Any]:
    def limited(*sides: Any) -> Any:
        if math.prod(map(len, sides)) > _MOST_PRODUCTS or len(terms := product(*sides)) > _MOST_TERMS:
            raise ModelError(_TOO_MANY)
        return terms

    return limited


def _by_steps(product: Callable[..., Any]) -> Callable[..., Any]:
    """formulaic's own power tries all nᵖ choices. Dropping repeats after each factor gives the same terms in order."""

    def raised(terms: Any, exponent: Any) -> Any:
        text = "+".join(map(str, exponent))
        if not text.isdigit() or not int(text):
            raise ModelError("In a formula, ** takes a whole number, 1 or more.")
        result = terms
        for _ in range(min(int(text), len(terms)) - 1):
            result = product(result, terms)
        return result

    return raised
