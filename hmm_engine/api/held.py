"""Results that wrap the library's own objects, and that users never construct."""

from dataclasses import FrozenInstanceError
from typing import Any, Self

from .display import Shown


class Held(Shown):
    """A result that cannot be changed, and shows neither a constructor nor its fields.

    Subclasses declare their fields under `TYPE_CHECKING`, since `help` prints a class's annotations.
    """

    def __init__(self):  # type: ignore[no-untyped-def]  # with `-> None`, help would print a signature
        """Not for use: results come from `HMM.at`, `HMM.fit` and `HMM.fit_many`."""
        raise TypeError(f"A {type(self).__name__} is not made directly. Use model.at, model.fit or model.fit_many.")

    @classmethod
    def _holding(cls, **fields: Any) -> Self:
        held = object.__new__(cls)
        vars(held).update(fields)
        return held

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")
