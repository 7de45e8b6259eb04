import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

# SciPy reads this on import. Without it, scikit-learn skips its array-API check of the estimator.
os.environ["SCIPY_ARRAY_API"] = "1"

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, which may not be redistributed with the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def r_data(shared):
    """Reads one of the data sets on which R's figures are known."""
    return lambda name: pd.read_csv(shared / "r" / f"{name}.csv").drop(columns="rownames", errors="ignore")


@pytest.fixture
def people():
    """Generated rows with numbers, levels and a flag; two classes in `y`, and three in `vote`."""
    rng, m = np.random.default_rng(7), 600
    frame = pd.DataFrame(
        {
            "age": rng.uniform(20, 70, m).round(1),
            "income": rng.lognormal(3, 0.5, m),
            "race": rng.choice(["white", "black", "other"], m),
            "site": rng.integers(1, 4, m),
            "smoke": rng.integers(0, 2, m),
        }
    )
    score = ((frame.age - 45) / 20) ** 2 - 0.02 * frame.income + frame.smoke * np.where(frame.race == "black", 1.2, 0.3)
    scores = np.column_stack([0 * score, score, 0.03 * (frame.age - 45) + 0.5 * (frame.race == "white")])
    votes = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return frame.assign(y=1 * (score + rng.logistic(size=m) > 0.3), vote=np.array(["a", "b", "c"])[votes])


@pytest.fixture
def loans():
    """Generated rows with telling gaps and rare levels; two classes in `bad`, and three in `outcome`."""
    rng, m = np.random.default_rng(11), 1500
    income, grade = rng.lognormal(3.5, 0.5, m), rng.choice(["A", "B", "C"], m, p=[0.5, 0.3, 0.2])
    unstated, ungraded = rng.random(m) < 0.1, rng.random(m) < 0.08
    frame = pd.DataFrame(
        {
            "income": np.where(unstated, np.nan, income),
            "age": rng.integers(20, 70, m),
            "grade": np.where(ungraded, None, grade),
            "state": [*rng.choice(["CA", "NY", "TX"], m - 12), *["VT"] * 5, *["WY"] * 4, *["ND"] * 3],
            "owner": rng.random(m) < 0.4,
            "term": rng.choice([12, 36, 60], m),
        }
    )
    score = -0.02 * income + 1.5 * unstated + 0.8 * (grade == "C") + ungraded - 0.5 * frame.owner + 0.01 * frame.term
    noisy = score + rng.logistic(size=m)
    noisy[-12:] = [-9.0] * 5 + [9.0] * 4 + [0.0, -9.0, 0.0]
    return frame.assign(bad=1 * (noisy > 0), outcome=np.array(["paid", "late", "lost"])[np.digitize(noisy, [-0.5, 1])])
