"""Run by test_driver.py in a process of its own, since Numba chooses its threading layer once."""

import concurrent.futures
import multiprocessing
import signal
import threading

import joblib
import numba
import pytest

import hmm_engine as he
from hmm_kernels.runtime import threads

MODEL = he.HMM(he.Categorical("y"), 2)


def loglik_of(seed, **options):
    return MODEL.fit(he.datasets.toy(), seed=seed, **{"starts": 6, "threads": 2} | options).loglik


def launched_under_prange(**options):
    """The numbers of threads."""
    seen, real = set(), threads._under_prange
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "_under_prange", lambda *given: (seen.add(given[2]), real(*given)))
        loglik_of(0, **options)
    return seen


def main():
    wanted = [loglik_of(seed, threads=1) for seed in range(4)]
    assert launched_under_prange() == {2}
    assert multiprocessing.get_start_method(allow_none=True) is None
    assert list(map(loglik_of, range(4))) == wanted
    for count, launched in {3: {3}, 1: set(), 4: {4}}.items():
        numba.set_num_threads(count)
        assert launched_under_prange(threads=None) == launched

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(loglik_of, [*range(4)] * 5)) == wanted * 5
    if "fork" in multiprocessing.get_all_start_methods():
        with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            assert list(pool.map(loglik_of, range(4))) == wanted
    assert joblib.Parallel(2)(map(joblib.delayed(loglik_of), range(4))) == wanted

    fit = MODEL.fit(he.datasets.toy())
    fit.bootstrap(4)  # so that it is a search that is interrupted, and not the compiler
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fit.bootstrap(5000, method="em", tol=0, max_iter=10**12)
    assert loglik_of(0) == wanted[0]
    print(numba.threading_layer())


if __name__ == "__main__":
    main()
