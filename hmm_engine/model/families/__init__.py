"""Response families: each declares its parameters, and names its kernels. docs/families.md shows how to add one."""

from .base import Family, Marginal, Regression
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .gamma import Gamma
from .gaussian import Gaussian
from .log_normal import LogNormal
from .logit import Logit
from .multivariate import MultivariateGaussian
from .negative_binomial import NegativeBinomial
from .ordinal import Ordinal
from .poisson import Poisson
from .student_t import StudentT
from .von_mises import VonMises

FAMILIES: dict[str, type[Family]] = {
    kind.__name__: kind
    for kind in (
        *(Categorical, Logit, Ordinal),
        *(Binomial, Poisson, NegativeBinomial),
        *(Gaussian, StudentT, MultivariateGaussian, LogNormal, Gamma, Beta, VonMises),
    )
}

__all__ = [
    "FAMILIES",
    "Beta",
    "Binomial",
    "Categorical",
    "Family",
    "Gamma",
    "Gaussian",
    "LogNormal",
    "Logit",
    "Marginal",
    "MultivariateGaussian",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Regression",
    "StudentT",
    "VonMises",
]
