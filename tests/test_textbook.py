"""Published and reference figures on public data, to the digits printed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import logreg
from logreg import BatchGD, ConvergenceWarning, DecayingSGD, SinglePassSGD, cost, fit, gradient

FEATURES = ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]


def assert_printed(values, printed):
    figures = printed.split()
    assert [f"{v:.{len(f.partition('.')[2])}f}" for v, f in zip(np.ravel(values), figures, strict=True)] == figures


def read(path, delimiter=None):
    table = np.loadtxt(path, delimiter=delimiter)
    return table[:, :-1], table[:, -1]


def coded(frame):
    frame = frame[FEATURES].fillna({"Age": 28.0, "Fare": 14.4542, "Embarked": "S"})
    ports = frame.Embarked.map({"S": 0, "C": 1, "Q": 2})
    return frame.assign(Sex=frame.Sex == "female", Embarked=ports).to_numpy(float)


def read_titanic(shared, reader=pd.read_csv):
    return [reader(shared / "titanic" / f"{name}.csv") for name in ("train", "test", "test_labels")]


@pytest.fixture(scope="module")
def points(shared):
    return read(shared / "harrington/testSet.txt")


@pytest.fixture(scope="module")
def colic(shared):
    return read(shared / "harrington/horseColicTraining.txt")


@pytest.fixture(scope="module")
def titanic(shared):
    train = read_titanic(shared)[0]
    return coded(train), train.Survived.to_numpy()


@pytest.mark.parametrize(
    ("optimizer", "status", "theta"),
    [
        (BatchGD(alpha=0.1, max_iter=500, tol=0), "completed", "4.12414349 0.48007329 -0.61684820"),
        (SinglePassSGD(alpha=0.1), "completed", "2.38604812 0.95218922 -0.72978254"),
        (logreg.Newton(), "converged", "14.75214744 1.25358296 -2.00267269"),
    ],
)
def test_runs_from_ones(points, optimizer, status, theta):
    model = fit(*points, optimizer=optimizer, start=1.0)
    assert_printed(model.theta, theta)
    assert model.status == status


def test_optimum_of_the_points(points):
    model = fit(*points)
    assert_printed([model.cost, (model.predict(points[0]) == points[1]).sum()], "0.0931576057 95")


def test_decaying_steps_over_twenty_seeds(points):
    models = [fit(*points, optimizer=DecayingSGD(alpha=4, seed=seed), start=1.0) for seed in range(20)]
    costs = [model.cost for model in models]
    assert_printed([np.mean(costs), max(costs)], "0.098 0.124")
    assert min((model.predict(points[0]) == points[1]).sum() for model in models) >= 95


def test_horse_colic(shared, colic):
    model = fit(*colic)
    X, y = read(shared / "harrington/horseColicTest.txt")
    assert_printed([-model.cost * len(colic[1]), (model.predict(X) != y).sum()], "-155.98792883 19")


@pytest.mark.parametrize("name", ["points", "colic", "titanic"])
def test_self_tuned_optimizers_need_no_scaling(request, name):
    X, y = request.getfixturevalue(name)
    best, batch = fit(X, y).cost, fit(X, y, optimizer=BatchGD())
    assert batch.converged
    assert batch.cost == pytest.approx(best, rel=1e-6)
    assert max(fit(X, y, optimizer=DecayingSGD(seed=seed)).cost for seed in range(20)) < 1.02 * best


@pytest.mark.parametrize(
    ("optimizer", "figures"),
    [
        (
            BatchGD(alpha=0.001, max_iter=100_000, tol=0),
            "1.19938484 -0.86201379 2.61041504 -0.02814962 -0.30170003 -0.08252213 0.00463138 0.24528781 0.443769",
        ),
        (
            logreg.Newton(),
            # The intercept is 2.18826129499, which the reference table rounds twice to 2.18826130.
            "2.188261295 -1.12234564 2.71574104 -0.03948668 -0.32915465 -0.08512109 0.00223032 0.24329467 0.441226",
        ),
    ],
    ids=["descent", "optimum"],
)
def test_titanic_coded_as_numbers(shared, titanic, optimizer, figures):
    model = fit(*titanic, optimizer=optimizer, l2=0.01, start=1.0)
    _, test, labels = read_titanic(shared)
    assert_printed([*model.theta, cost(model.theta, *titanic)], figures)
    assert (model.predict(coded(test)) == labels.Survived).sum() == 319


@pytest.mark.parametrize("steps", [500, 5000])
def test_titanic_never_settles_at_a_large_step(titanic, steps):
    with pytest.warns(ConvergenceWarning, match="alpha"):
        model = fit(*titanic, optimizer=BatchGD(alpha=0.1, max_iter=steps, tol=0), l2=0.01, start=1.0)
    assert model.status == "diverged"
    assert model.cost > 2 * 0.441226


@pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"])
def test_titanic_as_a_frame(shared, reader):
    train, test, labels = read_titanic(shared, reader)
    model = fit(train[FEATURES], train["Survived"], missing="impute")
    theta = dict(zip(model.names, model.theta, strict=True))
    chosen = [theta[name] for name in ("intercept", "Pclass", "Sex=male", "Age", "Embarked=S")]
    assert_printed([*chosen, -891 * model.cost], "5.248257 -1.100770 -2.728408 -0.039089 -0.406610 -392.761674")
    assert (model.predict(test) == labels["Survived"].to_numpy()).sum() == 320
    with pytest.raises(ValueError, match=r"177 in column 'Age', 2 in column 'Embarked'"):
        fit(train[FEATURES], train["Survived"])
    with pytest.raises(ValueError, match=r"'Name'.*drop"):
        fit(train[["Name", "Sex"]], train["Survived"])


def test_exam_scores(shared):
    X, y = read(shared / "ng/ex2data1.txt", ",")
    for theta, figures in (
        ([0, 0, 0], "0.693 -0.1000 -12.0092 -11.2628"),
        ([-24, 0.2, 0.2], "0.218 0.043 2.566 2.647"),
    ):
        assert_printed([cost(theta, X, y), *gradient(theta, X, y)], figures)
    model = fit(X, y)
    assert_printed([*model.theta, model.cost], "-25.161 0.206 0.201 0.203")
    assert_printed([model.predict_proba([45, 85])[0, 1], (model.predict(X) == y).mean()], "0.776 0.89")


def test_microchips(shared):
    X, y = read(shared / "ng/ex2data2.txt", ",")
    X = np.column_stack([X[:, 0] ** (d - j) * X[:, 1] ** j for d in range(1, 7) for j in range(d + 1)])
    ones = np.ones(28)
    assert_printed([cost(ones, X, y, 10), *gradient(ones, X, y, 10)[:5]], "3.16 0.3460 0.1614 0.1948 0.2269 0.0922")
    assert_printed((fit(X, y, l2=1).predict(X) == y).mean(), "0.831")


def test_o_rings_as_proportions(shared):
    rings = pd.read_csv(shared / "classic/orings.csv")
    assert_printed(fit(rings.temp, rings.damage / 6, sample_weight=6).theta, "11.66299 -0.21623")


def test_choice_of_programme(shared):
    table = pd.read_csv(shared / "classic/hsbdemo.csv")
    table["ses"] = pd.Categorical(table.ses, ["low", "middle", "high"])
    model = fit(table[["ses", "write"]], table.prog)
    general, vocation = [2.852198, -0.533281, -1.162823, -0.057929], [5.218260, 0.291386, -0.982665, -0.113604]
    assert model.classes.tolist() == ["academic", "general", "vocation"]
    assert_allclose(model.theta, [[0, 0, 0, 0], general, vocation], atol=1e-4)
    assert_printed(-200 * model.cost, "-179.981726")
