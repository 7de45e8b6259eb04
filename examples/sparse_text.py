"""Tell spam from ham by sparse word counts. Needs scikit-learn, to count the words."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import logreg


def generated_lines(count=2000):
    """Made-up messages, in which each class favours words of its own."""
    random = np.random.default_rng(0)
    favoured = {"ham": ["home", "later", "lunch", "sorry", "thanks"], "spam": ["cash", "claim", "free", "prize", "win"]}
    for label in random.choice(["ham", "spam"], count, p=[0.8, 0.2]):
        words = [*random.choice(3 * favoured[label] + favoured["ham"] + favoured["spam"], 5)]
        words += [f"word{rank}" for rank in random.zipf(1.3, 10)]
        yield f"{label}\t{' '.join(words)}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", type=Path, help="UCI's SMSSpamCollection; default: generated messages")
args = parser.parse_args()

lines = args.path.read_text(encoding="utf-8").rstrip().split("\n") if args.path else generated_lines()
labels, messages = np.array([line.split("\t", 1) for line in lines]).T
held_out = np.arange(len(labels)) % 5 == 0

counter = CountVectorizer()
X = counter.fit_transform(messages[~held_out])
model = logreg.fit(X, labels[~held_out], l2=1.0)  # with more words than messages, a penalty is a must

right = model.predict(counter.transform(messages[held_out])) == labels[held_out]
print(f"{X.shape[0]:,} messages, {X.shape[1]:,} words: {model.status} after {model.n_iter} steps")
print(f"{right.sum()} of {len(right)} held-out messages right")
print("Strongest signs of spam:", *counter.get_feature_names_out()[np.argsort(-model.coef)[:5]])
