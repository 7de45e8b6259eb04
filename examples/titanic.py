"""Kaggle's Titanic, by the textbook and straight from the data frame. Needs pandas and matplotlib."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import logreg
from logreg import plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="holds train.csv, test.csv and, if you have it, test_labels.csv")
parser.add_argument("--output", type=Path, default=Path("output"))
args = parser.parse_args()

train, test = pd.read_csv(args.folder / "train.csv"), pd.read_csv(args.folder / "test.csv")
columns = ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]


def as_numbers(passengers):
    """Fill the gaps from the training rows, and code the text columns."""
    fills = {"Age": train["Age"].median(), "Fare": train["Fare"].median(), "Embarked": train["Embarked"].mode()[0]}
    filled = passengers[columns].fillna(fills)
    filled["Sex"] = filled["Sex"].map({"male": 0, "female": 1})
    filled["Embarked"] = filled["Embarked"].map({"S": 0, "C": 1, "Q": 2})
    return filled


# The textbook run: on raw columns, batch descent needs a tiny step and a great many of them.
descent = logreg.BatchGD(alpha=0.001, max_iter=100_000, tol=0)
textbook = logreg.fit(as_numbers(train), train["Survived"], optimizer=descent, l2=0.01, start=1.0)

# The frame route: the model learns the levels and the fills, and picks its columns from `test` by name.
model = logreg.fit(train[columns], train["Survived"], missing="impute")

predictions = {"textbook": textbook.predict(as_numbers(test)), "frame": model.predict(test)}
print(f"textbook: {textbook}\nframe: {model}")
if (args.folder / "test_labels.csv").exists():
    truth = pd.read_csv(args.folder / "test_labels.csv", index_col="PassengerId").loc[test["PassengerId"], "Survived"]
    for name, predicted in predictions.items():
        print(f"{name}: {(predicted == truth).sum()} of {len(test)} right")

args.output.mkdir(parents=True, exist_ok=True)
plot.cost(textbook).figure.savefig(args.output / "titanic_cost.png")
np.savetxt(args.output / "titanic_theta.txt", textbook.theta)
model.save(args.output / "titanic.json")
test[["PassengerId"]].assign(Survived=predictions["frame"]).to_csv(args.output / "result.csv", index=False)
