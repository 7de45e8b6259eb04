"""missing="indicator", min_count= and unseen="average", against the same tidying done by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg

COLUMNS = ["income", "age", "grade", "state"]
TIDY = {"missing": "indicator", "min_count": 10}


def by_hand(rows, training):
    counts = training.state.value_counts()
    return pd.DataFrame(
        {
            "income": rows.income.fillna(training.income.median()),
            "unstated": 1.0 * rows.income.isna(),
            "age": rows.age,
            "grade": rows.grade.fillna("gap"),
            "state": rows.state.where(rows.state.isin(counts.index[counts >= 10]), "rare"),
        }
    )


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("y", ["bad", "outcome"])
def test_gaps_get_flags_and_levels_and_rare_levels_a_pool(loans, kind, y):
    model = logreg.fit(kind(loans[COLUMNS]), loans[y].to_numpy(), **TIDY)
    assert model.names[1:] == (
        *("income", "income=(missing)", "age"),
        *("grade=B", "grade=C", "grade=(missing)", "state=NY", "state=TX", "state=(other)"),
    )
    assert_allclose(model.theta, logreg.fit(by_hand(loans, loans), loans[y]).theta, atol=1e-8)


def test_rows_with_a_gap_get_their_own_rate(loans):
    gaps = loans[loans.income.isna()]
    model = logreg.fit("bad ~ np.log(income) + age", loans, missing="indicator")
    assert model.predict_proba(gaps)[:, 1].mean() == pytest.approx(gaps.bad.mean())
    assert logreg.summary(model, loans).marginal_effects().names == ("income", "income=(missing)", "age")


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_an_arrays_gaps_get_flags(loans, store):
    X = store(loans[["income", "age"]].to_numpy())
    model, tidy = logreg.fit(X, loans.bad, missing="indicator"), by_hand(loans, loans).iloc[:, :3]
    assert model.names == ("intercept", "x1", "x1=(missing)", "x2")
    assert_allclose(model.predict_proba(X), logreg.fit(tidy, loans.bad).predict_proba(tidy))


def test_pooling_ends_a_separation_and_takes_new_levels(loans):
    with pytest.warns(logreg.SeparationWarning):
        logreg.fit("bad ~ state", loans)
    model = logreg.fit("bad ~ state", loans, min_count=10)
    assert model.converged
    assert_allclose(model.predict_proba({"state": ["VT", "PR"]})[:, 1], loans.bad[-12:].mean())
    with pytest.raises(ValueError, match="'PR' at row 0"):
        logreg.fit("bad ~ state", loans[:-12], min_count=10).predict({"state": "PR"})


def test_a_gap_in_a_column_that_had_none_is_imputed(loans):
    model = logreg.fit(loans[COLUMNS], loans.bad, **TIDY)
    row = {"income": 30, "grade": "A"}
    filled = {"age": loans.age.median(), "state": loans.state.mode()[0]}
    assert_allclose(model.predict_proba(row | dict.fromkeys(filled)), model.predict_proba(row | filled))


@pytest.mark.parametrize(("level", "options"), [("(other)", {"min_count": 3}), ("(missing)", {"missing": "indicator"})])
def test_a_real_level_of_a_kept_name_is_refused(loans, level, options):
    with pytest.raises(ValueError, match="rename the level"):
        logreg.fit("bad ~ state", loans.replace({"CA": level}), **options)


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("y", ["bad", "outcome"])
def test_a_new_level_gets_the_mean_effect_of_the_training_rows(loans, y, l2):
    loans = loans.dropna()
    model = logreg.fit(f"{y} ~ grade * age", loans, l2=l2, sample_weight="term")
    expected = np.average(model.decision_function(loans.assign(age=40)), 0, loans.term)
    for new in ({"grade": "Z", "age": 40}, pd.DataFrame({"grade": ["Z"], "age": 40})):
        assert_allclose(model.decision_function(new, unseen="average")[0], expected)
    assert_allclose(model.predict_proba(loans, unseen="average"), model.predict_proba(loans))


@pytest.mark.parametrize("terms", ["income + grade + state + owner", "np.log(income) * grade + state + C(term)"])
def test_all_is_saved_with_the_model(loans, terms, tmp_path):
    model = logreg.fit(f"bad ~ {terms}", loans, **TIDY)
    model.save(tmp_path / "model.json")
    loaded, new = logreg.load(tmp_path / "model.json"), loans.replace({"B": "Z", "NY": "PR"})
    assert loaded.names == model.names
    assert_array_equal(loaded.predict_proba(new, unseen="average"), model.predict_proba(new, unseen="average"))
    assert_array_equal(logreg.summary(loaded, loans).se, logreg.summary(model, loans).se)


def test_cross_validation_learns_from_the_training_fold(loans):
    loans.loc[:13, "state"] = "OR"  # common in all rows, but rare in the training rows
    train, test = np.arange(7, 1500, 2), np.arange(0, 1500, 2)
    loans.loc[test, "income"] *= 3
    result = logreg.fit_cv(loans[COLUMNS], loans.bad, [(train, test)], l1_ratio=0, strengths=[2.0], **TIDY)
    training, held_out = loans.iloc[train], loans.iloc[test]
    model = logreg.fit(by_hand(training, training), training.bad, l2=2 * len(train) / len(loans))
    assert result.scores[0, 0] == pytest.approx(
        logreg.validate(model, by_hand(held_out, training), held_out.bad).log_loss
    )


def test_dask_pools_alike_and_refuses_flags(loans):
    lazy = dd.from_pandas(loans[["age", "state", "bad"]], npartitions=3)
    expected = logreg.fit("bad ~ age + state", loans, min_count=10)
    assert_allclose(logreg.fit(lazy, "bad", min_count=10).theta, expected.theta, atol=1e-7)
    with pytest.raises(ValueError, match="indicator"):
        logreg.fit(lazy, "bad", missing="indicator")


def test_a_single_precision_level_fills_its_gaps(tmp_path):
    frame = pd.DataFrame({"f": np.float32([0.1] * 4 + [0.2] * 3), "y": [0, 0, 0, 1, 0, 1, 1]})
    logreg.fit("y ~ C(f)", frame, missing="impute").save(tmp_path / "model.json")
    assert logreg.load(tmp_path / "model.json").predict_proba({"f": None})[0, 1] == pytest.approx(0.25)
