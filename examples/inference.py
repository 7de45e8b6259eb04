"""From a data frame to a coefficient table and a forest plot. Needs pandas and matplotlib."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import logreg
from logreg import plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"))
args = parser.parse_args()

# A made-up trial: smoking raises the odds of relapse, a high dose lowers them, and weight does nothing.
random, n = np.random.default_rng(0), 1500
patients = pd.DataFrame(
    {
        "age": random.integers(30, 80, n),
        "weight": random.normal(78, 12, n).round(),
        "smoker": random.random(n) < 0.3,
        "dose": pd.Categorical(random.choice(["placebo", "low", "high"], n), ["placebo", "low", "high"]),
    }
)
log_odds = -2.0 + 0.03 * patients["age"] + 0.7 * patients["smoker"] - 1.0 * (patients["dose"] == "high")
outcome = np.where(random.random(n) < logreg.sigmoid(log_odds), "relapse", "recovery")

model = logreg.fit(patients, outcome)  # the first level of each category is its reference
summary = logreg.summary(model, patients, outcome)
print(summary, summary.marginal_effects(), sep="\n\n")

args.output.mkdir(parents=True, exist_ok=True)
plot.odds_ratios(summary, method="profile").figure.savefig(args.output / "odds_ratios.png")
