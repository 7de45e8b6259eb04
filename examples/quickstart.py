"""Fit a table of numbers whose last column is the label. Needs no extras."""

import argparse

import logreg
from logreg import datasets

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", default=datasets.sample_path(), help="default: the bundled sample")
args = parser.parse_args()

X, y = datasets.load(args.path)
model = logreg.fit(X, y)

print(model)
print(f"{(model.predict(X) == y).sum()} of {len(y)} rows right")
print(f"Probabilities of {model.classes.tolist()} for the first row: {model.predict_proba(X[:1])[0].round(3)}\n")
print(logreg.summary(model, X, y))
