"""The text of a formula. formulaic expands its operators into terms, and each variable becomes a checked tree."""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...data.times import DATE_PARTS
from ...errors import ModelError, suggestion
from .expansion import expand

ELEMENTWISE = ("I", "abs", "ceil", "cos", "exp", "floor", "log", "log10", "log1p", "log2", "sin", "sqrt")
# Transforms that learn from the data, with the options they take, in positional order.
TRANSFORMS = {
    "scale": ("center", "scale", "ddof"),
    "standardize": ("center", "rescale", "ddof"),
    "center": (),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "cr": ("df",),
}
_OPTIONS = dict.fromkeys(("C", *ELEMENTWISE, *DATE_PARTS), ()) | TRANSFORMS | {"lag": ("fill",)}
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod, ast.FloorDiv, ast.BitAnd, ast.BitOr),
    *(ast.USub, ast.UAdd, ast.Invert, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_QUOTED = re.compile(r"`([^`]*)`")
_FILL = re.compile(r",\s*fill\s*=\s*('[^']*'|[^)]*)")  # a lag is named without it
_LONGEST, _MOST_COLUMNS = 20_000, 100
_LONGEST_LAG = 1000


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, or an expression in columns. In `tree`, a call has one argument and literal keywords.

    A lag of several occasions has their number as a second argument.
    """

    name: str
    tree: ast.expr

    def reads(self) -> Iterator[tuple[str, int]]:
        """Each column that it uses, and how many occasions back."""
        reads = list(reads_of(self.tree, 0))
        return (read for read in reads if read[0] != "pi" or not self.may_use_pi)

    @property
    def may_use_pi(self) -> bool:
        """Beside another column, `pi` is the constant, unless the data have a column of that name."""
        names = {name for name, _ in reads_of(self.tree, 0)}
        lagged = any(function_of(call) == "lag" and ast.unparse(call.args[0]) == "pi" for call in self.calls())
        return "pi" in names and len(names) > 1 and not lagged

    @property
    def learns(self) -> bool:
        return any(function_of(call) in TRANSFORMS for call in self.calls())

    def calls(self) -> Iterator[ast.Call]:
        return (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))


@dataclass(frozen=True, eq=False)
class Formula:
    """The right-hand side. A term lists the variables that it multiplies; the intercept is always there."""

    variables: tuple[Variable, ...] = ()
    terms: tuple[tuple[int, ...], ...] = ()

    def term_name(self, term: tuple[int, ...]) -> str:
        return ":".join(self.variables[number].name for number in term)

    def reads(self) -> set[tuple[str, int]]:
        return {read for variable in self.variables for read in variable.reads()}

    def unfilled(self, column: str) -> set[int]:
        """The first occasions of a unit, at which some lag of a column reaches before the start and has no fill."""
        return {place for variable in self.variables for place in _unfilled(variable.tree, column, 0)}

    @property
    def learns(self) -> bool:
        return any(variable.learns for variable in self.variables)


def function_of(call: ast.Call) -> str:
    return ast.unparse(call.func)


def lag_of(call: ast.Call) -> int:
    """How many occasions back a call looks."""
    return ast.literal_eval(call.args[1]) if len(call.args) > 1 else int(function_of(call) == "lag")


def lag_name(column: str, back: int) -> str:
    return f"lag({column})" if back == 1 else f"lag({column}, {back})"


def _unfilled(node: ast.AST, column: str, back: int) -> set[int]:
    if isinstance(node, ast.Name):
        return set(range(back * (node.id == column)))
    if isinstance(node, ast.Call):
        further = back + lag_of(node)
        return _unfilled(node.args[0], column, further) - set(range(back, further) if node.keywords else ())
    return {place for child in ast.iter_child_nodes(node) for place in _unfilled(child, column, back)}


def options_of(call: ast.Call) -> dict[str, object]:
    return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}


@functools.lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """What the ways of typing a term or a parameter's name have in common."""
    return re.sub(r"""[\s`"']""", "", _FILL.sub("", name))


def sides(text: str) -> tuple[str, str]:
    """The response column and the rest."""
    left, right = halves(text)
    return left.strip("`"), right


def halves(text: str) -> tuple[str, str]:
    """What stands before and after the tilde. "y" alone means "y ~ 1"."""
    if not isinstance(text, str):
        raise ModelError(f"A formula is a string such as 'y ~ x', not {text!r}.")
    tilde = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text).find("~")
    left, right = (text, "1") if tilde < 0 else (text[:tilde], text[tilde + 1 :])
    return left.strip(), right.strip()


@functools.lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    if text == "1":
        return Formula()
    _refuse_misleading(text)
    import formulaic

    try:
        parsed = expand(text)
    except ModelError:
        raise
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise ModelError(f"The formula {text!r} cannot be read: {cause} Put backticks around an odd name.") from None
    variables: dict[str, Variable] = {}
    terms, intercept = [], False
    for term in parsed:
        literals = [factor.expr for factor in term.factors if factor.eval_method.value == "literal"]
        if literals == ["1"] and len(term.factors) == 1:
            intercept = True
            continue
        if literals:
            raise ModelError(f"The formula {text!r} has the bare constant {literals[0]}. Put arithmetic inside I().")
        found = [_variable(factor.expr, factor.eval_method.value == "lookup") for factor in term.factors]
        for variable in found:
            if ast.dump(variables.setdefault(variable.name, variable).tree) != ast.dump(variable.tree):
                raise ModelError(f"The formula {text!r} has {variable.name} with different fills. Give each the same.")
        terms.append(tuple(list(variables).index(variable.name) for variable in found))
    if not intercept:
        raise ModelError(
            f"The formula {text!r} drops the intercept, which is what tells the states apart. Leave out the '0 +' or "
            "'- 1', and fix an intercept by a constraint if you need to."
        )
    return Formula(tuple(variables.values()), tuple(terms))


def _refuse_misleading(text: str) -> None:
    if not text or len(text) > _LONGEST:
        raise ModelError(
            "The formula needs terms after '~', or 1 for none." if not text else "The formula is too long."
        )
    bare, count = re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'|\{[^{}]*\}", "x", text), 1
    while count:  # a call, or brackets around one term, count as a name; a sum in brackets may be raised
        bare, count = re.subn(r"[\w.]+\([^()]*\)|\([^()+]*\)", "x", bare)
        if not count:
            bare, count = re.subn(r"\(([^()]*)\)", r"[\1]", bare)
    if power := re.search(r"([\w.]+)\s*(?:\^|\*\*)\s*(\d+)", bare):
        base, exponent = power.groups()
        raise ModelError(f"In a formula, {base}^{exponent} is just {base}. For the power write I({base}**{exponent}).")
    if found := re.search(r"[A-Za-z_]\w*-\d*[1-9]\d*(?<!-1)\b", bare):
        raise ModelError(
            f"In a formula, '-' removes a term. For a column of that name write `{found[0]}` in backticks."
        )
    if found := re.search(r"[|~]|(?<![\w.])\.(?![\w.])", bare):
        raise ModelError(f"{found[0]!r} has no meaning in the formula {text!r}. List the terms, joined by '+'.")


def _variable(text: str, is_column: bool) -> Variable:
    if is_column:
        return Variable(text, ast.Name(text))
    quoted: dict[str, str] = {}

    def hide(match: re.Match[str]) -> str:
        quoted[alias := f"_quoted_{len(quoted)}"] = match[1]
        return alias

    try:
        tree = _checked(ast.parse(_QUOTED.sub(hide, text).strip(), mode="eval").body, quoted, text)
    except (SyntaxError, RecursionError):
        raise ModelError(f"The term {text!r} cannot be read. Put backticks around an odd column name.") from None
    return Variable(_FILL.sub("", ast.unparse(tree)), tree)


def _checked(node: ast.expr, quoted: dict[str, str], text: str) -> ast.expr:
    """A copy of the tree, if it keeps to columns, constants, operators and the listed functions."""

    def inner(child: ast.expr) -> ast.expr:
        return _checked(child, quoted, text)

    match node:
        case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
            return ast.Constant(3.141592653589793) if name == "np.pi" else ast.Name(quoted.get(name, name))
        case ast.Constant(value=int() | float() | str()):
            return node
        case ast.BinOp(op=ast.BitXor()):
            raise ModelError(f"In {text!r}, write the power with ** and not ^.")
        case ast.BinOp() if isinstance(node.op, _OPERATORS):
            return ast.BinOp(inner(node.left), node.op, inner(node.right))
        case ast.UnaryOp() if isinstance(node.op, _OPERATORS):
            return ast.UnaryOp(node.op, inner(node.operand))
        case ast.Compare(ops=[operator], comparators=[right]) if isinstance(operator, _OPERATORS):
            return ast.Compare(inner(node.left), [operator], [inner(right)])
        case ast.Call():
            function = function_of(node).removeprefix("np.")
            order = _checked_order(node.args.pop(), text) if function == "lag" and len(node.args) == 2 else []
            options = _checked_options(function, node, text)
            return ast.Call(ast.Name(function), [inner(node.args[0]), *order], options)
    raise ModelError(f"The term {text!r} may use only columns, numbers, operators and the listed functions.")


def _checked_order(node: ast.expr, text: str) -> list[ast.expr]:
    """lag(y, 1) is lag(y)."""
    if not (isinstance(node, ast.Constant) and type(node.value) is int and 1 <= node.value <= _LONGEST_LAG):
        raise ModelError(
            f"In {text!r}, a lag is of 1 to {_LONGEST_LAG:,} occasions, as in lag(y, 2). For a value to stand before "
            "the first occasion, write fill=."
        )
    return [node] if node.value > 1 else []


def _checked_options(function: str, call: ast.Call, text: str) -> list[ast.keyword]:
    if function not in _OPTIONS:
        hint = " For a factor, write C(x)." if "factor" in function else suggestion(function, _OPTIONS)
        raise ModelError(f"{function}() is not allowed in a formula.{hint} The functions are: {', '.join(_OPTIONS)}.")
    allowed = _OPTIONS[function]
    if function == "lag" and len(call.args) > 1:
        raise ModelError(f"In {text!r}, lag takes a column, a number of occasions and fill=.")
    options = [*(ast.keyword(name, value) for name, value in zip(allowed, call.args[1:])), *call.keywords]
    if not 1 <= len(call.args) <= 1 + len(allowed) or any(option.arg not in allowed for option in options):
        more = " and " + ", ".join(f"{name}=" for name in allowed) if allowed else ""
        advice = " Choose a reference level with reference= on the family." if function == "C" else ""
        raise ModelError(f"In {text!r}, {function}() takes one column{more}.{advice}")
    if function in DATE_PARTS and not isinstance(call.args[0], ast.Name | ast.Attribute):
        raise ModelError(f"In {text!r}, {function}() takes the name of a column of dates.")
    for option in options:
        try:
            value = ast.literal_eval(option.value)
        except ValueError:
            raise ModelError(f"In {text!r}, {option.arg} must be a constant.") from None
        if option.arg in ("df", "degree") and not (isinstance(value, int) and 1 <= value <= _MOST_COLUMNS):
            raise ModelError(f"In {text!r}, {option.arg} must be a whole number from 1 to {_MOST_COLUMNS}.")
        numbers = isinstance(value, list | tuple) and all(isinstance(each, int | float) for each in value)
        if option.arg == "knots" and not numbers:
            raise ModelError(f"In {text!r}, knots must be a list of numbers.")
        if option.arg == "fill" and not isinstance(value, int | float | str):
            raise ModelError(f"In {text!r}, fill must be a number or a level.")
    return options


def reads_of(node: ast.AST, back: int) -> Iterator[tuple[str, int]]:
    if isinstance(node, ast.Name):
        yield node.id, back
    elif isinstance(node, ast.Call):
        yield from reads_of(node.args[0], back + lag_of(node))
    else:
        for child in ast.iter_child_nodes(node):
            yield from reads_of(child, back)
