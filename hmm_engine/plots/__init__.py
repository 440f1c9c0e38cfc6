"""Pictures. Each takes an optional `ax`, and returns the matplotlib `Axes` that it drew on."""

try:
    import matplotlib  # noqa: F401
except ImportError:
    raise ImportError("Plots need matplotlib: pip install 'hmm-engine[plot]'") from None

from .comparisons import cross_validation, study
from .estimates import coefficients, profile, starts, transition
from .sequences import paths, response, states

__all__ = [
    "coefficients",
    "cross_validation",
    "paths",
    "profile",
    "response",
    "starts",
    "states",
    "study",
    "transition",
]
