"""A dict, a list of dicts and a dict of columns, against a frame of the same rows."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logreg

ROW = {"income": 31.5, "age": 40, "grade": "B", "state": "NY", "owner": True, "term": 36}
FORMULAS = [
    "bad ~ income + age + grade + state + owner + C(term)",
    "outcome ~ np.log(income) * grade + cr(age, df=3) + owner:C(term) + state",
    "bad ~ I(age > 30) + state + offset(np.log(term))",
]


def records_of(frame):
    return [{name: None if pd.isna(v) else v for name, v in row.items()} for row in frame.to_dict("records")]


def outcome(method, X, **options):
    try:
        return method(X, **options)
    except (TypeError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_every_form_predicts_as_a_frame(loans, formula, method):
    predict = getattr(logreg.fit(formula, loans, missing="indicator", min_count=10, l2=1), method)
    records, expected = records_of(loans.tail(80)), predict(loans.tail(80))
    columns = {name: [record[name] for record in records] for name in records[0]}
    for found in (predict(records), predict(columns), np.concatenate([predict(record) for record in records])):
        (assert_array_equal if method == "predict" else assert_allclose)(found, expected, strict=True)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("missing", ["drop", "indicator"])
@pytest.mark.parametrize("unseen", ["error", "average"])
def test_one_record_has_a_frames_checks(loans, formula, missing, unseen):
    model, kinds = logreg.fit(formula, loans, missing=missing, l2=1), set()
    for name in ROW:
        for odd in (None, np.nan, np.inf, -1, 0, 1, True, 36.0, np.float32(2.5), "7", "Z", "", pd.NA, pd.Timestamp(0)):
            found = outcome(model.predict_proba, ROW | {name: odd}, unseen=unseen)
            expected = outcome(model.predict_proba, pd.DataFrame([ROW | {name: odd}]), unseen=unseen)
            assert found is expected if isinstance(expected, type) else found == pytest.approx(expected), (name, odd)
            kinds.add(isinstance(expected, type))
    assert kinds == {True, False}


def test_a_field_that_is_absent_is_no_gap(loans):
    model = logreg.fit("bad ~ income + age", loans, missing="impute")
    with pytest.raises(ValueError, match="lacks columns that the model was fitted on: 'income'"):
        model.predict({"incme": 3.0, "age": 30})
    assert model.predict({"income": None, "age": 30, "notes": {"any": ["thing"]}}).shape == (1,)
    with pytest.raises(ValueError, match="same length"):
        model.predict({"income": [1, 2], "age": [1, 2, 3]})
    assert model.predict_proba({"income": [], "age": []}).shape == (0, 2)


def test_fit_takes_records_and_columns(loans):
    loans = loans.drop(columns="outcome")
    expected, records = logreg.fit(loans, "bad", missing="indicator", l2=1), records_of(loans)
    for table in (records, {name: [record[name] for record in records] for name in loans}):
        model = logreg.fit(table, "bad", missing="indicator", l2=1)
        assert model.names == expected.names
        assert_allclose(model.theta, expected.theta)
    summary = logreg.summary(logreg.fit("bad ~ age + owner", records), records)
    assert_allclose(summary.predict(ROW).estimate, summary.predict(pd.DataFrame([ROW])).estimate)


def test_records_need_no_frame_library():
    code = """
import sys, logreg
rows = [{"g": g, "x": x, "y": y} for g, x, y in zip("aabbab", [1, 2, None, 4, 5, 6], [0, 1, 0, 1, 1, 0])]
model = logreg.fit(rows, "y", missing="indicator", l2=1)
model.predict(rows), model.predict(rows[2]), model.to_sql()
assert not {"pandas", "polars", "pyarrow"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
