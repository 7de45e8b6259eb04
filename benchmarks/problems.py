"""Seeded problems. Each generator returns X and y."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse, special

PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "data" / "uci"


def labels(rng, X, spread=2.0, base=0.0, classes=2, active=None):
    """Labels from a true model whose scores have the given standard deviation."""
    scale = 1.0 if sparse.issparse(X) else np.subtract(*np.percentile(X[:5000], [84, 16], axis=0)) / 2
    theta = rng.normal(size=(1 if classes == 2 else classes, X.shape[1])) / np.where(scale > 0, scale, 1)
    if active:
        theta[:, rng.permutation(X.shape[1])[active:]] = 0
    scores = X @ theta.T
    scores -= np.median(scores, axis=0)
    scores *= spread / (np.subtract(*np.percentile(scores, [84, 16])) / 2 or scores.std())
    if classes == 2:
        return (rng.random(len(scores)) < special.expit(scores[:, 0] + base)).astype(np.int64)
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def columns(rng, m, n, rho):
    """Columns j and k have the correlation rho^|j − k|."""
    X = rng.normal(size=(n, m))
    for j in range(1, n if rho else 0):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    return np.ascontiguousarray(X.T)


def correlated(m, n, rho=0.8, seed=0, **truth):
    rng = np.random.default_rng(seed)
    X = columns(rng, m, n, rho)
    return X, labels(rng, X, **truth)


def raw_units(m, n, seed=1, **truth):
    """Scales from 0.1 to 10,000, off-centre; a third of the columns are skewed and a fifth are 0/1."""
    rng = np.random.default_rng(seed)
    X = columns(rng, m, n, 0.5)
    X[:, ::3] = np.exp(0.7 * X[:, ::3])
    X = (X + rng.uniform(0, 5, n)) * np.geomspace(0.1, 10_000, n)
    X[:, 1::5] = X[:, 1::5] > np.quantile(X[:5000, 1::5], 0.7, axis=0)
    return X, labels(rng, X, **truth)


def heavy_tails(m, n, seed=2):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1.5, size=(m, n))
    return X, labels(rng, X)


def rare_columns(m, n, seed=3):
    """Half the columns are 0/1, with between 30 and m/100 ones."""
    rng = np.random.default_rng(seed)
    X = columns(rng, m, n, 0.5)
    X[:, n // 2 :] = rng.random((m, n - n // 2)) < np.geomspace(30 / m, 0.01, n - n // 2)
    return X, labels(rng, X, spread=1.0)


def sorted_by_label(m, n):
    X, y = correlated(m, n, seed=4)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def text(m, n, per_row=60, seed=5, **truth):
    """Word counts with Zipf-distributed words."""
    rng = np.random.default_rng(seed)
    cumulative = np.cumsum(1 / np.arange(1, n + 1))
    words = np.searchsorted(cumulative, rng.random(m * per_row) * cumulative[-1]).astype(np.int32)
    starts = np.arange(0, m * per_row + 1, per_row, dtype=np.int32)
    X = sparse.csr_array((np.ones(m * per_row), words, starts), shape=(m, n))
    X.sum_duplicates()
    return X, labels(rng, X, **truth)


def mixed_table(m, levels=(4, 7, 12, 20, 40, 65), numeric=8, seed=6):
    """A pandas frame of raw numbers and categories, the same as CSR, and y."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    numbers, _ = raw_units(m, numeric, seed)
    frame, parts = pd.DataFrame(numbers, columns=[f"n{j}" for j in range(numeric)]), []
    for j, count in enumerate(levels):
        shares = 1 / np.arange(2, count + 2)
        codes = rng.choice(count, m, p=shares / shares.sum())
        frame[f"c{j}"] = pd.Categorical.from_codes(codes, [f"level {i:03}" for i in range(count)])
        parts.append(sparse.csr_array((np.ones(m), (np.arange(m), codes)), shape=(m, count))[:, 1:])
    standard = sparse.hstack([(numbers - numbers.mean(axis=0)) / numbers.std(axis=0), *parts], format="csr")
    X = sparse.csr_array(sparse.hstack([numbers, *parts], format="csr"))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return frame, X, labels(rng, standard)


def clicks(m, seed=0, shift=0.0, fields=20, width=2**20):
    """Hashed fields with a few common values and many rare ones, at a rate of about 4%; and the true probabilities."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(0, 0.3, width)
    columns = np.sort((random.zipf(1.2, (m, fields)) % 100_000 * 2654435761 + np.arange(fields) * 40503) % width)
    starts = np.arange(m + 1, dtype=np.int32) * fields
    X = sparse.csr_array((np.ones(m * fields), columns.ravel().astype(np.int32), starts), shape=(m, width))
    X.sum_duplicates()
    p = 1 / (1 + np.exp(3.85 - shift - X @ effects))
    return X, 1 * (random.random(m) < p), p


def topics(m, n, classes, words=90, seed=0):
    """tf-idf of documents whose words follow their class's own Zipf-like law. A tenth of the labels are random."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, ranks = np.random.default_rng(seed), np.arange(1, n + 1)
    y, rows, columns = rng.integers(classes, size=m), [], []
    lengths = np.maximum(5, rng.lognormal(np.log(words), 0.7, m).astype(int))
    for c in range(classes):
        shares = np.exp(rng.normal(size=n) * np.minimum(1.1, 0.1 + np.log(ranks) / 9)) / ranks
        rows.append(np.repeat(np.flatnonzero(y == c), lengths[y == c]))
        columns.append(rng.choice(n, len(rows[-1]), p=shares / shares.sum()))
    places = tuple(np.concatenate(each).astype(np.int32) for each in (rows, columns))
    X = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(len(places[0])), places), shape=(m, n)))
    return sparse.csr_array(X), np.where(rng.random(m) < 0.1, rng.integers(classes, size=m), y)


def embeddings(m, n, classes, seed=0):
    """Like a language model's: of unit length, off centre, with a falling spectrum and uneven classes."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(2, classes + 2)
    y = rng.choice(classes, m, p=shares / shares.sum())
    X = (rng.normal(size=(m, n)) + 0.33 * rng.normal(size=(classes, n))[y]) / np.sqrt(np.arange(1, n + 1))
    X = X @ np.linalg.qr(rng.normal(size=(n, n)))[0] + 0.1 * rng.normal(size=n)
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def public(name):
    """One of the UCI sets, as a matrix."""
    import pandas as pd
    from sklearn.datasets import load_svmlight_file
    from sklearn.feature_extraction.text import CountVectorizer

    if name == "a9a":
        X, y = load_svmlight_file(PUBLIC / name)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X, (y > 0).astype(np.int64)
    if name == "SMSSpamCollection":
        with (PUBLIC / name).open(encoding="utf-8") as lines:
            kinds, messages = zip(*(line.split("\t", 1) for line in lines), strict=True)
        return CountVectorizer(dtype=np.float64).fit_transform(messages), (np.array(kinds) == "spam").astype(np.int64)
    table = pd.read_csv(PUBLIC / name, sep=";" if name == "bank.csv" else ",", header=0)
    table = pd.get_dummies(table.drop(columns="ID", errors="ignore").rename(columns={"y": "~y"}), drop_first=True)
    values = table.to_numpy(np.float64)
    return np.ascontiguousarray(values[:, :-1]), values[:, -1].astype(np.int64)


# name: (generator, l2)
HEADLINE = {
    "1,000,000 × 50, correlated": (partial(correlated, 1_000_000, 50), 1.0),
    "500,000 × 30, raw units": (partial(raw_units, 500_000, 30), 1.0),
    "50,000 × 500, correlated": (partial(correlated, 50_000, 500), 1.0),
    "900 × 7, raw units": (partial(raw_units, 900, 7), 1.0),
    "sparse text 200,000 × 100,000": (partial(text, 200_000, 100_000), 1.0),
    "one-hot and raw 300,000 × 150, CSR": (lambda: mixed_table(300_000)[1:], 1.0),
    "100,000 × 80, 10 classes": (partial(correlated, 100_000, 80, classes=10, spread=1.5), 1.0),
}
SWEEP = {
    "100 × 2": (partial(correlated, 100, 2), 1.0),
    "3,000 × 12": (partial(correlated, 3_000, 12, 0.3), 1.0),
    "10,000 × 20, uncorrelated": (partial(correlated, 10_000, 20, 0.0), 1.0),
    "2,000 × 200": (partial(correlated, 2_000, 200, 0.5), 1.0),
    "40,000 × 8, no penalty": (partial(correlated, 40_000, 8, 0.3), 0.0),
    "5,000,000 × 2": (partial(correlated, 5_000_000, 2, 0.3), 1.0),
    "3,000,000 × 12, no penalty": (partial(raw_units, 3_000_000, 12), 0.0),
    "400,000 × 100, uncorrelated": (partial(correlated, 400_000, 100, 0.0), 1.0),
    "200,000 × 200, l2 = 0.001": (partial(correlated, 200_000, 200, 0.95), 1e-3),
    "20,000 × 2,000": (partial(correlated, 20_000, 2_000, 0.5), 1.0),
    "10,000 × 5,000": (partial(correlated, 10_000, 5_000, 0.5), 1.0),
    "300 × 5,000": (partial(correlated, 300, 5_000, 0.5), 1.0),
    "1,000,000 × 30, 0.1% events": (partial(correlated, 1_000_000, 30, spread=1.0, base=-7.4), 1.0),
    "300,000 × 40, nearly separable": (partial(correlated, 300_000, 40, 0.5, spread=60.0), 0.01),
    "600,000 × 40, sorted by label": (partial(sorted_by_label, 600_000, 40), 1.0),
    "500,000 × 25, heavy tails": (partial(heavy_tails, 500_000, 25), 1.0),
    "700,000 × 40, rare 0/1 columns": (partial(rare_columns, 700_000, 40), 0.0),
    "1,000 × 10, 3 classes": (partial(correlated, 1_000, 10, classes=3), 1.0),
    "5,000 × 60, 10 classes": (partial(correlated, 5_000, 60, 0.5, classes=10), 1.0),
    "300,000 × 20, 4 classes, no penalty": (partial(raw_units, 300_000, 20, classes=4, spread=1.0), 0.0),
    "50,000 × 40, 100 classes": (partial(correlated, 50_000, 40, 0.5, classes=100, spread=1.5), 1.0),
    "embeddings 22,000 × 384, 26 classes": (partial(embeddings, 22_000, 384, 26), 1.0),
    "sparse 50,000 × 5,000, l2 = 0.01": (partial(text, 50_000, 5_000, 30), 0.01),
    "sparse 20,000 × 20,000, 5 classes": (partial(text, 20_000, 20_000, 40, classes=5), 1.0),
} | {
    name: (partial(public, name), 1.0)
    for name in ("a9a", "bank.csv", "SMSSpamCollection", "UCI_Credit_Card.csv", "spambase.data")
    if PUBLIC.is_dir()
}
LASSO = {
    "10,000 × 600, correlated": partial(correlated, 10_000, 600, active=60),
    "500 × 20,000": partial(correlated, 500, 20_000, 0.5, active=20),
    "sparse text 50,000 × 50,000": partial(text, 50_000, 50_000),
}
