"""Response families, one class each. docs/families.md shows how to add one."""

from .base import Family, Regression
from .categorical import Categorical
from .gaussian import Gaussian
from .logit import Logit
from .ordinal import Ordinal
from .poisson import Poisson

FAMILIES: dict[str, type[Family]] = {kind.__name__: kind for kind in (Categorical, Logit, Ordinal, Gaussian, Poisson)}

__all__ = ["FAMILIES", "Categorical", "Family", "Gaussian", "Logit", "Ordinal", "Poisson", "Regression"]
