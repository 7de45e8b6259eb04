"""Speed as counts, not times: the work that each problem in the benchmark may take.

Sampling, thinning and the cheap curvatures change no answer, so no other test would miss them.
"""

import problems
import pytest

import logreg
from logreg._data import blocks, compiled
from logreg._data.dataset import InMemory

# For each problem: passes over X, and rows through a Gram matrix as a multiple of all rows.
# A pass over a rounded copy counts as an eighth. Plain Newton's passes show only as Gram matrices, one a step.
BUDGETS = {
    "1,000,000 × 50, correlated": (5, 0.4),
    "500,000 × 30, raw units": (5, 0.4),
    "50,000 × 500, correlated": (8, 0.4),
    "900 × 7, raw units": (3, 6.6),
    "sparse text 200,000 × 100,000": (41, 0.1),
    "one-hot and raw 300,000 × 150, CSR": (11, 0.2),
    "100,000 × 80, 10 classes": (14, 0.8),
    "100 × 2": (3, 6.6),
    "3,000 × 12": (3, 5.3),
    "10,000 × 20, uncorrelated": (3, 5.3),
    "2,000 × 200": (11, 2.7),
    "40,000 × 8, no penalty": (3, 5.3),
    "5,000,000 × 2": (5, 0.2),
    "3,000,000 × 12, no penalty": (5, 0.3),
    "400,000 × 100, uncorrelated": (6, 0.5),
    "200,000 × 200, l2 = 0.001": (11, 0.3),
    "20,000 × 2,000": (13, 0.1),
    "10,000 × 5,000": (120, 0.1),
    "300 × 5,000": (29, 0.1),
    "1,000,000 × 30, 0.1% events": (6, 0.3),
    "300,000 × 40, nearly separable": (17, 0.6),
    "600,000 × 40, sorted by label": (5, 0.4),
    "500,000 × 25, heavy tails": (9, 0.4),
    "700,000 × 40, rare 0/1 columns": (7, 0.3),
    "1,000 × 10, 3 classes": (11, 19.6),
    "5,000 × 60, 10 classes": (31, 2.4),
    "300,000 × 20, 4 classes, no penalty": (7, 1.2),
    "50,000 × 40, 100 classes": (15, 7.5),
    "embeddings 22,000 × 384, 26 classes": (18, 7.1),
    "sparse 50,000 × 5,000, l2 = 0.01": (36, 0.1),
    "sparse 20,000 × 20,000, 5 classes": (52, 0.1),
    "a9a": (16, 0.4),
    "bank.csv": (3, 7.9),
    "SMSSpamCollection": (33, 0.1),
    "UCI_Credit_Card.csv": (3, 6.6),
    "spambase.data": (3, 11.8),
}
# For each path of 50 strengths: its steps in all.
PATH_BUDGETS = {"10,000 × 600, correlated": 135, "500 × 20,000": 145, "sparse text 50,000 × 50,000": 110}


@pytest.fixture
def work_of(monkeypatch):
    entries, products = [], []

    def counting(owner, name, tally, amount):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: tally.append(amount(*a, **k)) or method(*a, **k))

    def gram_size(block, weights, *_, **__):
        return len(weights) * (block.shape[1] + 1) ** 2

    counting(InMemory, "total", entries, lambda data, *_, **__: data.entries * data.rows.X.values.dtype.itemsize / 8)
    for block in (blocks.Standardised, blocks.Sparse, compiled.CompiledDense):
        counting(block, "gram", products, gram_size)

    def measure(call, X, y, **options):
        result = call(X, y, **options)
        assert all(model.converged for model in getattr(result, "models", [result]))
        return sum(entries) / X.size, sum(products) / (X.shape[0] * (X.shape[1] + 1) ** 2)

    return measure


@pytest.mark.parametrize("name", problems.HEADLINE | problems.SWEEP)
def test_a_fit_keeps_to_its_budget(name, work_of):
    generate, l2 = (problems.HEADLINE | problems.SWEEP)[name]
    passes, grams = work_of(logreg.fit, *generate(), l2=l2)
    assert passes <= BUDGETS[name][0]
    assert grams <= BUDGETS[name][1]


@pytest.mark.parametrize("name", problems.LASSO)
def test_a_path_keeps_to_its_budget(name):
    models = logreg.path(*problems.LASSO[name](), n_strengths=50, min_ratio=0.01).models
    assert all(model.converged and len(model.history) == 1 for model in models)  # as the compiled loops leave it
    assert sum(model.n_iter for model in models) <= PATH_BUDGETS[name]
