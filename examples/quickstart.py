"""Fit a table whose last column is the label. Needs no extras, but reads columns of text only with pandas."""

import argparse
from importlib.util import find_spec

import logreg
from logreg import datasets

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", default=datasets.sample_path(), help="default: the bundled sample")
parser.add_argument("--target", default=-1, help="the label's name in the header; default: the last column")
parser.add_argument("--drop", nargs="+", default=[], metavar="NAME", help="columns to leave out, such as identifiers")
args = parser.parse_args()

has_pandas = find_spec("pandas") is not None
X, y = datasets.load(args.path, target=args.target, as_frame=has_pandas)
names = datasets.column_names(args.path, target=args.target)
if unknown := set(args.drop) - set(names):
    parser.error(f"--drop names {sorted(unknown)}, but the columns are {names}")
kept = [name for name in names if name not in args.drop]
X = X[kept] if has_pandas else X[:, [names.index(name) for name in kept]]

model = logreg.fit(X, y, missing="drop")
if not has_pandas and list(model.names[1:]) != kept:  # an array has no names
    print("Columns:", ", ".join(f"{own} is {name}" for own, name in zip(model.names[1:], kept, strict=True)))

print(model)
checked = logreg.validate(model, X, y)
print(f"{round(checked.accuracy * checked.n_rows)} of {checked.n_rows} rows right")
if not model.n_dropped:
    print(f"Probabilities of {model.classes.tolist()} for the first row: {model.predict_proba(X[:1])[0].round(3)}")
print(f"\n{logreg.summary(model, X, y)}")
