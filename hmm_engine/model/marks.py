"""How a parameter's name says which class it belongs to, as in `transition[0,1|class=2]` and `y.x[class=2]`."""

import re

_MARK = re.compile(r"\s*[|,]\s*class\s*=\s*(\d+|\*)\s*(?=\])|\[\s*class\s*=\s*(\d+|\*)\s*\]")


def marked(name: str, number: int | str, at: int | None) -> str:
    """`at` is the closing bracket of the name's states, if it has any."""
    if at is None:
        return f"{name}[class={number}]"
    has_condition = name.startswith("initial[") and "|" in name[:at]
    return f"{name[:at]}{',' if has_condition else '|'}class={number}{name[at:]}"


def unmarked(text: str) -> str:
    return _MARK.sub("", text)


def class_in(name: str) -> int | None:
    """None for a name that stands for each class."""
    found = _MARK.search(name)
    return None if found is None or (number := found[1] or found[2]) == "*" else int(number)


def in_each_class(name: str) -> list[str]:
    """The patterns that a name without a class may stand for."""
    brackets = [match.start() for match in re.finditer(r"\]", name)]
    return [] if _MARK.search(name) else [marked(name, "*", at) for at in (*brackets[:1], *brackets[-1:], None)]
