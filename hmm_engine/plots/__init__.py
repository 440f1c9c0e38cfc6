"""Pictures. Each takes an optional `ax`, and returns the matplotlib `Axes` that it drew on."""

try:
    import matplotlib  # noqa: F401
except ImportError:
    raise ImportError("Plots need matplotlib: pip install 'hmm-engine[plot]'") from None

from .comparisons import study
from .estimates import coefficients, profile, starts, transition
from .sequences import paths, response, states
from .validation import cross_validation, path

__all__ = [
    "coefficients",
    "cross_validation",
    "path",
    "paths",
    "profile",
    "response",
    "starts",
    "states",
    "study",
    "transition",
]
