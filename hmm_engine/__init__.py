"""Hidden Markov models with constraints, penalties and inference, estimated fast. The manual is in docs/."""

from .api import datasets
from .api.assessment import Assessment
from .api.cross_validation import CrossValidation, cross_validate
from .api.fit import Fit
from .api.fits import Fits
from .api.given import Given
from .api.hmm import HMM, load
from .api.panel import Panel
from .api.results import Bootstrap, LikelihoodRatio, Profile
from .api.selection import Selection, compare, lr_test, select
from .errors import DataError, FitWarning, ModelError
from .model.chains.kinds import Classes, Durations, Rates
from .model.families import (
    Beta,
    Binomial,
    Categorical,
    Gamma,
    Gaussian,
    Logit,
    LogNormal,
    MultivariateGaussian,
    NegativeBinomial,
    Ordinal,
    Poisson,
    Regression,
    StudentT,
    VonMises,
)
from .model.parameters import Parameter
from .model.shrinkage import Lasso, Ridge
from .study.design import Estimator, Scenario
from .study.results import StudyResults
from .study.study import Study, load_study
from .version import __version__

__all__ = [
    "HMM",
    "Assessment",
    "Beta",
    "Binomial",
    "Bootstrap",
    "Categorical",
    "Classes",
    "CrossValidation",
    "DataError",
    "Durations",
    "Estimator",
    "Fit",
    "FitWarning",
    "Fits",
    "Gamma",
    "Gaussian",
    "Given",
    "Lasso",
    "LikelihoodRatio",
    "LogNormal",
    "Logit",
    "ModelError",
    "MultivariateGaussian",
    "NegativeBinomial",
    "Ordinal",
    "Panel",
    "Parameter",
    "Poisson",
    "Profile",
    "Rates",
    "Regression",
    "Ridge",
    "Scenario",
    "Selection",
    "StudentT",
    "Study",
    "StudyResults",
    "VonMises",
    "__version__",
    "compare",
    "cross_validate",
    "datasets",
    "load",
    "load_study",
    "lr_test",
    "select",
]
