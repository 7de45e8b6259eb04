"""From a data frame to the tables and figures of a paper. Needs formulaic, pandas and matplotlib."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import logreg
from logreg import plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"))
args = parser.parse_args()
args.output.mkdir(parents=True, exist_ok=True)

# A made-up trial. The risk of relapse is least in middle age, and the high dose helps only those who don't smoke.
random, n = np.random.default_rng(0), 3000
patients = pd.DataFrame(
    {
        "age": random.integers(25, 86, n),
        "weight": random.normal(78, 12, n).round(),
        "smoker": random.choice(["no", "yes"], n, p=[0.7, 0.3]),
        "dose": random.choice(["placebo", "low", "high"], n),
    }
)
smokes, high = patients.smoker == "yes", patients.dose == "high"
log_odds = -1.5 + ((patients.age - 48) / 25) ** 2 + 0.02 * (patients.weight - 78) + 0.5 * smokes - (high & ~smokes)
patients["relapse"] = random.random(n) < logreg.sigmoid(log_odds)
trial, later = patients[:2000], patients[2000:]

formula = "relapse ~ cr(age, df=3) + weight + smoker * C(dose, reference='placebo')"
model = logreg.fit(formula, trial)
summary = logreg.summary(model, trial)
print(summary, summary.terms(), sep="\n\n")

straight = logreg.summary(logreg.fit(formula.replace("cr(age, df=3)", "age"), trial), trial)
print(f"\nIs age's effect curved?\n{logreg.compare(straight, summary)}")
print(f"\nThe high dose in smokers:\n{summary.contrast({'dose=high': 1, 'smoker=yes:dose=high': 1})}")

risks = summary.margins("dose")
print("", risks, risks.differences(), risks.ratios(), sep="\n\n")
patient = pd.DataFrame({"age": [60], "weight": [85], "smoker": ["no"], "dose": ["high"]})
print("", summary.predict(patient), summary.diagnostics(), logreg.validate(model, later), sep="\n\n")

summary.to_frame().to_csv(args.output / "coefficients.csv", index=False)
forest = plot.odds_ratios(summary, terms=["weight", "smoker", "dose", "smoker:dose"], scale={"weight": 10})
forest.figure.savefig(args.output / "forest.png")
plot.effect(summary, "age").figure.savefig(args.output / "effect.png")
plot.calibration(model, later).figure.savefig(args.output / "calibration.png")
