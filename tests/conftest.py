import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import hmm_engine as he

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
matplotlib.use("agg")


@pytest.fixture(scope="session")
def union():
    return he.datasets.union()


@pytest.fixture(scope="session")
def toy():
    return he.datasets.toy()


@pytest.fixture(scope="session")
def toy_fit(toy):
    return he.HMM(he.Categorical("y"), 2).fit(toy)


@pytest.fixture(scope="session")
def union_fit(union):
    return he.HMM(he.Logit("union ~ married + educ + lag(union)"), 2, penalty=0.05).fit(union)
