"""The conditional likelihood, beside R's clogit, a fit on differences, and a sum over every choice of events."""

from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from test_ordinal import jacobian

import logreg
from logreg import _limits
from logreg._maths.conditional import CONDITIONAL


def panel(n_groups=60, seed=0):
    """Groups of 1 to 7 rows, shuffled."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(n_groups), rng.integers(1, 8, n_groups)))
    level = rng.normal(size=n_groups)[groups]
    X = rng.normal(size=(len(groups), 3)) + level[:, None]
    return X, (X @ [1.0, -0.7, 0.0] + level + rng.logistic(size=len(groups)) > 0).astype(int), groups


def group_losses(scores, y, groups):
    losses = []
    for group in np.unique(groups):
        z, events = scores[groups == group], y[groups == group]
        losses.append(special.logsumexp([sum(chosen) for chosen in combinations(z, events.sum())]) - z @ events)
    return np.array(losses)


def test_infert_is_clogits(r_data):
    frame = r_data("infert")
    summary = logreg.summary(logreg.fit("case ~ spontaneous + induced", frame, conditional_on="stratum"), frame)
    assert_allclose([summary.theta[1:], summary.se[1:]], [[1.985875517, 1.409011632], [0.35244354, 0.360712436]], 1e-6)
    assert_allclose([summary.null_loglik, summary.loglik], [-90.77935485, -64.20223692], 1e-8)
    dummies = logreg.summary(logreg.fit("case ~ spontaneous + induced + C(stratum)", frame), frame)
    assert "conditional_on=" in str(dummies)
    assert "conditional_on=" not in str(logreg.summary(logreg.fit("case ~ induced + education", frame), frame))


@pytest.mark.parametrize("size", [0, 1, 300])
def test_derivatives_against_finite_differences(size):
    X, y, groups = (each[np.argsort(panel(12)[2], kind="stable")] for each in panel(12))
    packed, scores = 2 * groups + y, size * X[:, 0]
    losses, residuals, fitted = CONDITIONAL.terms(scores[None], packed)
    assert_allclose(np.bincount(groups, losses[0]), group_losses(scores, y, groups), atol=1e-11)
    assert_allclose(residuals[0], jacobian(lambda z: group_losses(z, y, groups).sum(), scores), atol=1e-7)
    hessian = jacobian(lambda z: CONDITIONAL.terms(z[None], packed)[1][0], scores)
    assert_allclose(CONDITIONAL.hessian_times(fitted, np.eye(len(y))[:, None])[:, 0], hessian, atol=1e-8)
    assert_allclose(CONDITIONAL.variances(fitted)[0], hessian.diagonal(), atol=1e-8)


def test_pairs_give_a_fit_on_their_differences():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 200, 3))
    y = ((first - second) @ [1, -1, 0] + rng.logistic(size=200) > 0).astype(int)
    X, both, pairs = np.vstack([first, second]), np.append(y, 1 - y), np.tile(np.arange(200), 2)
    matched = logreg.summary(logreg.fit(X, both, conditional_on=pairs), X, both, conditional_on=pairs)
    plain = logreg.summary(logreg.fit(first - second, y, intercept=False), first - second, y)
    assert_allclose([matched.theta, matched.se], [plain.theta, plain.se], atol=1e-7)
    assert_allclose(matched.interval(method="profile"), plain.interval(method="profile"), atol=1e-6)
    assert_allclose(matched.terms().statistic, plain.terms().statistic, 1e-6)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 5), (8, 1)])
def test_the_fit_is_optimal(store, l1, l2):
    X, y, groups = panel()
    weight, offset = np.arange(60) % 3, np.cos(np.arange(len(y)))
    model = logreg.fit(store(X), y, conditional_on=groups, l1=l1, l2=l2, sample_weight=weight[groups], offset=offset)
    slope = jacobian(lambda coef: weight @ group_losses(X @ coef + offset, y, groups), model.coef)
    assert model.converged
    assert model.intercept == 0
    assert (np.abs(slope + l2 * model.coef + l1 * np.sign(model.coef)) <= 1e-4 + l1 * (model.coef == 0)).all()


def test_a_large_fit_is_that_of_its_distinct_groups():
    X, y, groups = panel()
    copies = (np.arange(400)[:, None] * 60 + groups).ravel()
    large = logreg.fit(np.tile(X, (400, 1)), np.tile(y, 400), conditional_on=copies)
    assert large.converged
    assert_allclose(large.theta, logreg.fit(X, y, conditional_on=groups).theta, atol=1e-5)


def test_sandwiches_keep_groups_whole():
    X, y, groups = panel()
    model = logreg.fit(X, y, conditional_on=groups)
    scores = jacobian(lambda coef: group_losses(X @ coef, y, groups), model.coef)

    def covariance(**options):
        return logreg.summary(model, X, y, conditional_on=groups, **options).covariance[1:, 1:]

    bread, summed = covariance(), scores.reshape(20, 3, 3).sum(axis=1)
    assert_allclose(covariance(cov="robust"), bread @ scores.T @ scores @ bread, 1e-6)
    factor = 20 / 19 * (len(y) - 1) / (len(y) - 3)
    assert_allclose(covariance(cluster=groups // 3), factor * bread @ summed.T @ summed @ bread, 1e-6)
    with pytest.raises(ValueError, match="whole groups"):
        covariance(cluster=np.arange(len(y)) % 5)


def test_counts_are_copies_of_groups_and_sampling_weights_have_no_scale():
    X, y, groups = panel()

    def errors(X, y, groups, weight=None, **options):
        given = {"conditional_on": groups, "sample_weight": weight}
        return logreg.summary(logreg.fit(X, y, **given), X, y, **given, **options).se[1:]

    twice = errors(np.vstack([X, X]), np.append(y, y), np.append(groups, groups + 60), cov="robust")
    assert_allclose(errors(X, y, groups, np.full(len(y), 2), cov="robust", weights_are="counts"), twice, 1e-6)
    assert_allclose(errors(X, y, groups, np.full(len(y), 7.5)), twice * np.sqrt(2 * 60 / 59), 1e-6)


def test_a_frame_with_gaps_silent_groups_and_a_groups_own_column(tmp_path):
    X, y, groups = panel()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "size": groups * 0.1, "y": y, "set": groups.astype(str)})
    frame.loc[3, "a"] = np.nan
    with pytest.warns(logreg.CollinearityWarning, match="within every group.*size"):
        model = logreg.fit(frame, "y", conditional_on="set", missing="drop")
    whole = frame.dropna()
    assert_allclose(model.coef, [*logreg.fit(whole[["a", "b"]], whole.y, conditional_on=whole.set).coef, 0], atol=1e-7)
    model.save(tmp_path / "model.json")
    loaded, silent = logreg.load(tmp_path / "model.json"), (whole.groupby("set").y.nunique() == 1).sum()
    assert f"of which {silent} say nothing" in str(logreg.summary(loaded, frame, cov="robust"))
    odds = np.exp(whole[["a", "b"]] @ model.coef[:2])
    assert_allclose(loaded.predict_proba(whole)[:, 1], odds / odds.groupby(whole.set).transform("sum"))


def test_separation_within_groups_is_named():
    X, y, groups = panel()
    with pytest.warns(logreg.SeparationWarning):
        model = logreg.fit(np.column_stack([X, y * (groups < 9) + groups]), y, conditional_on=groups)
    assert dict(model.separated) == {model.names[-1]: 1}
    rest = groups >= 9
    assert_allclose(model.theta[:-1], logreg.fit(X[rest], y[rest], conditional_on=groups[rest]).theta, atol=1e-4)


def test_folds_keep_groups_whole():
    X, y, groups = panel()
    train, test = np.flatnonzero(groups < 40), np.flatnonzero(groups >= 40)
    found = logreg.fit_cv(X, y, [(train, test), (test, train)], strengths=[2.0], conditional_on=groups)
    coef = logreg.fit(X[train], y[train], l1=2 * len(train) / len(y), conditional_on=groups[train]).coef
    assert_allclose(found.scores[0, 0], group_losses(X[test] @ coef, y[test], groups[test]).sum() / len(test), 1e-6)
    null = logreg.fit_cv(X, y, 60, strengths=[1e6], conditional_on=groups).scores[:, 0]
    assert_allclose(np.sort(null), np.sort(group_losses(0.0 * y, y, groups) / np.bincount(groups)), atol=1e-12)
    with pytest.raises(ValueError, match="splits a group"):
        logreg.fit_cv(X, y, [(np.arange(100), np.arange(100, len(y)))] * 2, conditional_on=groups)


def test_what_has_no_meaning_is_refused():
    X, y, groups = panel()
    refusals = {
        "whole group's": {"sample_weight": np.arange(len(y))},
        "l2=": {"firth": True},
        "Newton": {"optimizer": logreg.DecayingSGD()},
        "sample_weight": {"class_weight": "balanced"},
    }
    for advice, options in refusals.items():
        with pytest.raises(ValueError, match=advice):
            logreg.fit(X, y, conditional_on=groups, **options)
    with pytest.raises(ValueError, match="compute"):
        logreg.fit(da.from_array(X), y, conditional_on=groups)
    rows = np.arange(_limits.GROUP_ROWS + 1)
    with pytest.raises(ValueError, match="past the limit"):
        logreg.fit(rows[:, None], rows % 2, conditional_on=0 * rows)
    model = logreg.fit(X, y, conditional_on=groups)
    with pytest.raises(ValueError, match="conditional_on="):
        model.predict_proba(X)
    with pytest.raises(ValueError, match="cannot be compared"):
        logreg.compare(logreg.summary(model, X, y, conditional_on=groups), logreg.summary(logreg.fit(X, y), X, y))
    with pytest.raises(ValueError, match="join them"):
        logreg.fit(pd.DataFrame(X, columns=["a", "b", "c"]), y, conditional_on=["a", "b"])
    with pytest.raises(ValueError, match="own probability"):
        logreg.summary(model, X, y, conditional_on=groups).marginal_effects()


def test_a_large_offset_hides_no_separation():
    for seed in range(60, 100):
        rng = np.random.default_rng(seed)
        y = rng.integers(0, 2, 60)
        X = 1.0 * (y * (rng.random(60) < 0.4))[:, None]
        with pytest.warns(logreg.SeparationWarning):
            logreg.fit(X, y, offset=rng.normal(size=60) * (4 + seed % 3 * 2), conditional_on=np.arange(60) // 3)
