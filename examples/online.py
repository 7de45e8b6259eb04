"""Learn from a stream of batches, stopping half-way to save the model and load it again."""

import argparse
from pathlib import Path

import numpy as np

import logreg
from logreg import datasets

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"))
args = parser.parse_args()
args.output.mkdir(parents=True, exist_ok=True)

X, y, _ = datasets.make_classification(20_000, 5)
batches = zip(np.split(X, 10), np.split(y, 10), strict=True)

model = None
for number, (X_new, y_new) in enumerate(batches, 1):
    if model is not None:
        print(f"Cost on batch {number}, before learning from it: {logreg.cost(model.theta, X_new, y_new):.4f}")
    model = logreg.fit(X_new, y_new, optimizer=logreg.SinglePassSGD(), start=model)
    if number == 5:  # the file holds all that the next batch needs, and no rows
        model.save(args.output / "online.json")
        model = logreg.load(args.output / "online.json")

print(f"Cost on all rows: {logreg.cost(model.theta, X, y):.6f} online, {logreg.fit(X, y).cost:.6f} at the optimum")
