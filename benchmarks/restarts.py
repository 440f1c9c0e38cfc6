"""Peers that restart from their own random values until they reach a maximum, or their time is up.

Each returns its highest log-likelihood, leaving out Gaussian fits that may be spikes, unless they are at the goal.
"""

import contextlib
import itertools
import logging
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hmm_engine as he

from .hard import Problem

ROUGH = 0.05  # how far short of a maximum a peer's EM may stop
TOLERANCE, ITERATIONS = 1e-5, 2000
NARROW = 4  # a state this much narrower than the widest may be a spike


def is_plain(problem: Problem) -> bool:
    """Whether both peers can fit that very model."""
    families = problem.model.response if isinstance(problem.model.response, list | tuple) else [problem.model.response]
    kinds = {None if "~" in family.formula else type(family) for family in families}
    alike = kinds == {he.Gaussian} or (len(families) == 1 and kinds in ({he.Poisson}, {he.Categorical}))
    return alike and problem.model == he.HMM(problem.model.response, problem.model.states)


def _kind(problem: Problem) -> str:
    return type(np.ravel([problem.model.response])[0]).__name__


def hmmlearn(problem: Problem, seconds: float, goal: float) -> float:
    from hmmlearn import hmm
    from threadpoolctl import threadpool_limits

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    frame, kind = problem.panel.to_frame(), _kind(problem)
    y, lengths = (
        frame.filter(regex="^y").to_numpy(float if kind == "Gaussian" else int),
        frame.groupby("id").size().tolist(),
    )
    options = {"n_iter": ITERATIONS, "tol": TOLERANCE, "implementation": "scaling"}
    options |= {"covars_prior": 0} if kind == "Gaussian" else {}
    best, end = -np.inf, time.process_time() + seconds
    for seed in itertools.count():
        if time.process_time() > end or best > goal - ROUGH:
            break
        with contextlib.suppress(ValueError), threadpool_limits(1):  # a start that fails
            model = getattr(hmm, f"{kind}HMM")(problem.model.states, random_state=seed, **options).fit(y, lengths)
            sds = np.sqrt(np.einsum("kii->ki", model.covars_)) if kind == "Gaussian" else np.ones((1, 1))
            reached = model.score(y, lengths)
            if (sds.max(axis=0) < NARROW * sds.min(axis=0)).all() or abs(reached - goal) < ROUGH:
                best = max(best, reached)
    return best


def depmixs4(problem: Problem, seconds: float, goal: float) -> float:
    with TemporaryDirectory() as folder:
        problem.panel.to_frame().to_csv(path := Path(folder, "frame.csv"), index=False)
        words = path, _kind(problem), problem.model.states, seconds, goal, ROUGH, TOLERANCE, ITERATIONS, NARROW
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), *map(str, words)]
        return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])


PEERS = {"hmmlearn": hmmlearn, "depmixS4": depmixs4}
