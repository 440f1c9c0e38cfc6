"""The special functions of lanes, against SciPy over the range that a search can reach."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import special

from hmm_kernels.runtime import (
    WIDTH,
    LaneMatrix,
    LaneRow,
    bessel,
    digamma,
    kernel,
    lane_zeros,
    log1p,
    log_gamma,
    shortfall,
    sin_and_cos,
    stirling,
    trigamma,
)

NAMES = ("log_gamma", "digamma", "trigamma", "remainder", "log_i0e", "ratio", "gap", "sin", "cos", "shortfall")
POSITIVE = np.r_[np.geomspace(1e-90, 1e90, 100 * WIDTH), np.linspace(0.01, 40, 100 * WIDTH)]


@kernel
def _all_of_them(x: LaneRow, out: LaneMatrix) -> None:
    for i in range(len(x)):
        out[0, i], out[1, i], out[2, i], out[3, i] = log_gamma(x[i]), digamma(x[i]), trigamma(x[i]), stirling(x[i])[0]
        out[4, i], out[5, i], out[6, i] = bessel(x[i])
        out[7, i], out[8, i] = sin_and_cos(x[i])
        out[9, i] = shortfall(x[i], log1p(x[i]))


def computed(name, values):
    x, out = lane_zeros(len(values) // WIDTH), lane_zeros(len(NAMES), len(values) // WIDTH)
    x.flat = values
    _all_of_them(x, out)
    return out[NAMES.index(name)].ravel()


@pytest.mark.parametrize("shuffled", [False, True], ids=["alike lanes", "mixed lanes"])
@pytest.mark.parametrize(
    ("name", "reference", "near_zero"),
    [
        ("log_gamma", special.gammaln, 2e-14),
        ("digamma", special.digamma, 1e-14),
        ("trigamma", lambda x: special.polygamma(1, x), 0),
        ("log_i0e", lambda x: np.log(special.i0e(x)), 1e-14),
        ("ratio", lambda x: special.i1e(x) / special.i0e(x), 0),
        ("gap", lambda x: 1 - special.i1e(x) / special.i0e(x), 2e-15),
    ],
)
def test_they_match_scipy(name, reference, near_zero, shuffled):
    x = np.random.default_rng(0).permutation(POSITIVE) if shuffled else POSITIVE
    np.testing.assert_allclose(computed(name, x), reference(x), rtol=2e-14, atol=near_zero)


def test_what_fades_keeps_its_digits():
    x = np.geomspace(1e8, 1e90, 10 * WIDTH)
    np.testing.assert_allclose(computed("remainder", x), 1 / (12 * x), rtol=1e-14)
    np.testing.assert_allclose(computed("gap", x), 0.5 / x + 0.125 / x**2, rtol=1e-14)
    x = np.outer([-1, 1], np.geomspace(1e-20, 0.99, 10 * WIDTH)).ravel()
    with localcontext(prec=100):
        wanted = [float(Decimal(each) - (1 + Decimal(each)).ln()) for each in x]
    np.testing.assert_allclose(computed("shortfall", x), wanted, rtol=1e-13)


def test_sine_and_cosine():
    x = np.r_[np.linspace(-20, 20, 100 * WIDTH), np.geomspace(1e-9, 1e7, 10 * WIDTH)]
    np.testing.assert_allclose([computed("sin", x), computed("cos", x)], [np.sin(x), np.cos(x)], rtol=0, atol=1e-15)
