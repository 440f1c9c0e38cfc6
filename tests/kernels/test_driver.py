"""The batch driver among threads and processes, and the compiled cache."""

import concurrent.futures
import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from cases import TRUTHS, drawn

from hmm_kernels.runtime import Floats, Record, kernel, launch


def loglik_of(seed):
    return TRUTHS["logit"].model.fit(drawn("logit", [6] * 100, seed), starts=6, threads=2).loglik


@pytest.mark.parametrize("lengths", [[10] * 4000, [40_000]], ids=["panel", "sequence"])
@pytest.mark.parametrize("starts", [1, 3])
def test_results_are_bit_identical_for_any_number_of_threads(lengths, starts):
    panel = drawn("logit", lengths)
    one, *others = (TRUTHS["logit"].model.fit(panel, starts=starts, threads=count) for count in (1, 2, 5))
    for other in others:
        pd.testing.assert_frame_equal(other.table(), one.table(), check_exact=True)
        pd.testing.assert_frame_equal(other.starts, one.starts, check_exact=True)


@pytest.mark.parametrize(
    "kind", ["threads", "joblib", *sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})]
)
def test_fitting_is_safe_inside_users_workers(kind):
    wanted = list(map(loglik_of, range(4)))
    if kind == "joblib":
        assert joblib.Parallel(2)(map(joblib.delayed(loglik_of), range(4))) == wanted
        return
    with (
        concurrent.futures.ThreadPoolExecutor(4)
        if kind == "threads"
        else concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context(kind))
    ) as pool:
        assert list(pool.map(loglik_of, range(4), timeout=120)) == wanted


@pytest.mark.parametrize("layer", ["workqueue", "omp", "tbb"])
def test_prange_is_used_and_safe_under_each_threading_layer(layer):
    environment = os.environ | {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "4"}
    run = functools.partial(subprocess.run, capture_output=True, text=True, env=environment, timeout=300)
    if run([sys.executable, "-c", "import numba; numba.get_num_threads()"]).returncode:
        pytest.skip(f"Numba has no {layer} here.")
    done = run([sys.executable, Path(__file__).with_name("layer_probe.py")])
    assert done.stdout.split() == [layer], done.stderr


def test_an_interrupt_ends_a_fit_that_would_never_end(toy, toy_fit):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    before = threading.active_count()
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        toy_fit.model.fit(toy, method="em", tol=0, max_iter=10**12)
    timer.join()
    assert threading.active_count() <= before
    assert toy_fit.model.fit(toy).loglik == toy_fit.loglik


def test_a_later_process_compiles_nothing(toy_fit):
    code = "import hmm_engine as he; print(he.HMM(he.Categorical('y'), 2).fit(he.datasets.toy()).loglik)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stderr, float(done.stdout)) == ("", toy_fit.loglik)


def test_compiling_is_announced_once(tmp_path):
    code = "import hmm_engine as he; he.HMM(he.Categorical('y'), 1).at({'y': [1.0]}).simulate(1, 3)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, env=environment)
    assert done.stderr.count("compiling") == len(done.stderr.splitlines()) == 1


class Cells(Record):
    values: Floats


@kernel
def write_past_the_end(cells: Cells, slot: int) -> None:
    cells.values[len(cells.values) + slot] = 1.0


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="It needs NUMBA_BOUNDSCHECK=1.")
@pytest.mark.parametrize("threads", [1, 2])
def test_a_run_with_bounds_checks_would_notice(threads):
    with pytest.raises(IndexError, match="out of bounds"):
        launch(write_past_the_end, Cells(np.zeros(8)[:4]), threads, np.zeros(1, np.int64))
