"""Let the lasso choose among 30 measurements of breast tumours. Needs scikit-learn, pandas and matplotlib."""

import argparse
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import logreg
from logreg import plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"))
args = parser.parse_args()

tumours = load_breast_cancer(as_frame=True)  # the Wisconsin diagnostic data, which scikit-learn ships
diagnosis = tumours.target_names[tumours.target]
X, X_test, y, y_test = train_test_split(tumours.data, diagnosis, stratify=diagnosis, random_state=0)

# The columns' units differ, so penalise on a common scale. "one_se" takes the simplest model that is about as good.
result = logreg.fit_cv(X, y, folds=5, standardize=True, rule="one_se")
model = result.model

print(result)
print(f"Kept {(model.coef != 0).sum()} of {X.shape[1]} columns:")
for name, coefficient in zip(model.names[1:], model.coef, strict=True):
    if coefficient:
        print(f"  {name:<25}{coefficient:>10.4f}")
print(f"{(model.predict(X_test) == y_test).sum()} of {len(y_test)} held-out tumours right")

args.output.mkdir(parents=True, exist_ok=True)
plot.path(result.path, scale=X.std()).figure.savefig(args.output / "path.png")
plot.cv(result).figure.savefig(args.output / "cv.png")
