"""One module per contender, each with three functions:

`version()` names the release, and raises ImportError if there is none;
`supports(work)` says whether it can fit exactly that model;
`prepare(work)` does the set-up that is not timed, and returns a `Run`.
"""

from importlib import import_module
from types import ModuleType

OURS = "hmm-engine"
PEERS = {
    "hmmlearn": "hmmlearn",
    "dynamax": "dynamax",
    "JAX": "jax_bfgs",
    "depmixS4": "depmixs4",
    "LMest": "lmest",
    "PenHMM": "penhmm",
}
ON_REQUEST = {"PenHMM"}  # minutes a fit


def load(name: str) -> ModuleType:
    return import_module(f".{'engine' if name == OURS else PEERS[name]}", __name__)
