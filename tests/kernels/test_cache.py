"""The cache of compiled kernels, and machines that cannot run them."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from hmm_engine.engine import threads
from hmm_engine.estimation import options

CALL = "import numpy as np; from hmm_kernels.optimise.linear import dot; print(dot(2, np.ones(2), np.ones(2)))"


def run(code, **variables):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | variables)


@pytest.fixture
def compiles(tmp_path):
    def compiles(before=""):
        done = run(before + CALL, NUMBA_CACHE_DIR=str(tmp_path))
        assert done.stdout.strip() == "2.0", done.stderr
        assert len(done.stderr.splitlines()) == done.stderr.count("compiling")
        return done.stderr.count("compiling")

    return compiles


@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda old: old[:900] + b"x" * 50 + old[950:]])
def test_a_damaged_file_is_a_miss_and_is_mended(compiles, tmp_path, damage):
    assert compiles() == 1
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert (compiles(), compiles()) == (1, 0)


def test_other_sources_have_other_files(compiles, tmp_path):
    compiles()
    (old,) = tmp_path.rglob("*.nbc")
    assert numba.__version__ in old.name
    assert compiles("from hmm_kernels.runtime import cache; cache._SOURCES = 'upgraded'; ") == 1
    assert ["upgraded" in path.name for path in tmp_path.rglob("*.nbc")] == [True]


def test_a_failed_write_costs_only_the_next_compilation(compiles, tmp_path):
    assert compiles("import pathlib; pathlib.Path.replace = lambda *_: 1 / 0; ") == 1
    assert not any(map(Path.is_file, tmp_path.rglob("*")))


def test_disabled_compilation_is_named_in_one_line():
    code = "from hmm_engine.cli import main; main(['fit', 'toy', '--categorical', 'y', '--states', '2'])"
    (line,) = run(code, NUMBA_DISABLE_JIT="1").stderr.splitlines()
    assert "Unset NUMBA_DISABLE_JIT" in line


@pytest.mark.parametrize("gone", ["caching.CompileResultCacheImpl", "imputils.lower_getattr_generic"])
def test_a_part_of_numba_that_is_gone_is_named(gone):
    done = run(f"import numba.core.caching; del numba.core.{gone}; import hmm_kernels.batch")
    assert done.stderr.count("Traceback") == 1
    assert f"cannot run on Numba {numba.__version__}" in done.stderr.splitlines()[-1]


def test_threads_follow_the_quota_unless_numba_is_told(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr(numba, "get_num_threads", lambda: 64)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    monkeypatch.setattr(threads, "_usable_cores", threads._usable_cores.__wrapped__)
    assert options.Options().n_threads == 1
    monkeypatch.setenv("NUMBA_NUM_THREADS", "64")
    assert options.Options().n_threads == 64
