"""The three textbook optimizers beside the default, on a file of two columns and a label. Needs matplotlib."""

import argparse
from pathlib import Path

import logreg
from logreg import datasets, plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", default=datasets.sample_path(), help="default: the bundled sample")
parser.add_argument("--output", type=Path, default=Path("output"))
args = parser.parse_args()

X, y = datasets.load(args.path)

# A number for alpha gives exactly the textbook update. Leave it out, and the optimizer tunes itself.
models = {
    "Newton": logreg.fit(X, y),
    "BatchGD": logreg.fit(X, y, optimizer=logreg.BatchGD(alpha=0.1, max_iter=500, tol=0), start=1.0),
    "SinglePassSGD": logreg.fit(X, y, optimizer=logreg.SinglePassSGD(alpha=0.1), start=1.0),
    "DecayingSGD": logreg.fit(X, y, optimizer=logreg.DecayingSGD(alpha=4.0, epochs=150), start=1.0),
}

print(f"{'optimizer':<14}{'steps':>7}{'cost':>10}{'right':>7}  theta")
for name, model in models.items():
    right = (model.predict(X) == y).sum()
    print(f"{name:<14}{model.n_iter:>7}{model.cost:>10.6f}{right:>7}  {model.theta.round(6).tolist()}")

args.output.mkdir(parents=True, exist_ok=True)
plot.decision_boundary(models, X, y).figure.savefig(args.output / "boundary.png")
plot.cost(models).figure.savefig(args.output / "cost.png")
plot.coefficients(models["DecayingSGD"]).figure.savefig(args.output / "coefficients.png")
