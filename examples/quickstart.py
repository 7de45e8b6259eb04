"""Fit a table whose last column is the label. Needs no extras, but reads columns of text only with pandas."""

import argparse
import sys
from importlib.util import find_spec

import logreg
from logreg import datasets

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", default=datasets.sample_path(), help="default: the bundled sample")
parser.add_argument("--target", default="-1", help="the label's name, or its position from 0; default: the last column")
parser.add_argument("--drop", nargs="+", default=[], metavar="NAME", help="columns to leave out, such as identifiers")
args = parser.parse_args()
target = int(args.target) if args.target.lstrip("-").isdecimal() else args.target

try:
    every, features = (datasets.column_names(args.path, target=label) for label in (None, target))
    if unknown := set(args.drop) - set(features):
        parser.error(f"--drop names {sorted(unknown)}, but the columns are {features}")
    if find_spec("pandas"):
        frame, _ = datasets.load(args.path, target=None, as_frame=True)
        X, y = frame.drop(columns=args.drop), every[every.index(target) if isinstance(target, str) else target]
    else:  # an array has no names, so its columns go by x1, x2, ...
        X, y = datasets.load(args.path, target=target)
        X = X[:, [name not in args.drop for name in features]]
        kept = [name for name in features if name not in args.drop]
        print("Columns:", ", ".join(f"x{number} = {name}" for number, name in enumerate(kept, 1)))
    model = logreg.fit(X, y, missing="drop")
except ValueError as error:
    sys.exit(f"{error}\n(--target picks the label, and --drop leaves out columns.)")

checked = logreg.validate(model, X, y)
print(model)
print(f"{round(checked.accuracy * checked.n_rows)} of {checked.n_rows} rows right")
if not model.n_dropped:
    print(f"Probabilities of {model.classes.tolist()} for the first row: {model.predict_proba(X[:1])[0].round(3)}")
print(f"\n{logreg.summary(model, X, y)}")
