"""Response families: each declares its parameters, and names its kernels. docs/families.md shows how to add one."""

from .base import Family, Marginal, Regression
from .categorical import Categorical
from .gaussian import Gaussian
from .logit import Logit
from .ordinal import Ordinal
from .poisson import Poisson
from .student_t import StudentT

FAMILIES: dict[str, type[Family]] = {
    kind.__name__: kind for kind in (Categorical, Logit, Ordinal, Gaussian, Poisson, StudentT)
}

__all__ = [
    "FAMILIES",
    "Categorical",
    "Family",
    "Gaussian",
    "Logit",
    "Marginal",
    "Ordinal",
    "Poisson",
    "Regression",
    "StudentT",
]
