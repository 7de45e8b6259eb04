"""SQL, run in SQLite and DuckDB, and scikit-learn's own classes, run there and in ONNX Runtime."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import logreg

COLUMNS = ["income", "age", "grade", "state", "owner", "term"]
TIDY = {"missing": "indicator", "min_count": 10}


def in_sqlite(expressions, columns, types=None):
    names = ", ".join('"{}" {}'.format(name.replace('"', '""'), (types or {}).get(name, "")) for name in columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        database.executemany(
            f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", zip(*columns.values(), strict=True)
        )
        return np.array(database.execute(f"SELECT {', '.join(expressions)} FROM t").fetchall(), float)


def in_duckdb(expressions, columns):
    with duckdb.connect() as database:
        database.register("t", pa.table(columns))
        return np.array(database.execute(f"SELECT {', '.join(expressions)} FROM t").fetchall(), float)


@pytest.fixture(params=[in_sqlite, in_duckdb])
def run(request):
    return request.param


def plain(frame):
    return {name: [None if pd.isna(v) else v for v in column.tolist()] for name, column in frame.items()}


def assert_sql_agrees(run, model, columns, dialect=None, **options):
    """Row by row, with NULL just where prediction refuses. Gives the number of those."""
    sql, expected = model.to_sql(dialect, **options), []
    for row in zip(*columns.values(), strict=True):
        try:
            expected.append(model.predict_proba(dict(zip(columns, row, strict=True)), **options)[0])
        except (TypeError, ValueError):
            expected.append(np.full(len(model.classes), np.nan))
    expected = np.array(expected)[:, 1:] if len(model.classes) == 2 else np.array(expected)
    assert_allclose(run([sql] if len(model.classes) == 2 else sql, columns), expected, rtol=1e-9, atol=1e-290)
    assert not np.isnan(expected).all()
    return int(np.isnan(expected[:, 0]).sum())


def awkward(loans):
    """Some training rows, and then a gap or a new value in each column in turn."""
    columns = plain(pd.concat([loans[COLUMNS].tail(60), *[loans[COLUMNS].dropna().head(1)] * 12]))
    odd = [(name, None) for name in COLUMNS] + [("grade", "Z"), ("state", "PR"), ("term", 48), ("income", np.inf)]
    for row, (name, value) in enumerate([*odd, ("income", np.nan), ("income", -np.inf)], 60):
        columns[name][row] = value
    return columns


@pytest.mark.parametrize("unseen", ["error", "reference", "average"])
@pytest.mark.parametrize("options", [{"missing": "drop", "l2": 1}, {"missing": "impute", "l1": 20}, TIDY])
@pytest.mark.parametrize("y", ["bad", "outcome"])
def test_sql_has_the_fills_levels_and_pools(run, loans, y, options, unseen):
    model = logreg.fit(loans[COLUMNS].astype({"term": "category"}), loans[y], **options)
    assert assert_sql_agrees(run, model, awkward(loans), unseen=unseen) >= 2


@pytest.mark.parametrize(
    "terms",
    [
        "grade * age + C(term):owner + state",
        "grade:state + income:age",
        "np.log(income) + np.sqrt(age - 20) + I(age / term) + I(age**2) + np.exp(-income / 50) + np.log1p(term)",
        "cr(age, df=4) * owner + bs(income, df=5) + poly(term, 2)",
        "scale(age):center(income) + cr(age, df=2):poly(term, 2)",
        "I(age > 40) + I((grade == 'A') | (term <= 12)) + I(owner * age) + I(~np.isin(state, ['CA', 'NY']))",
        "np.clip(age, 30, 60) + np.maximum(age, income) + I(income**-0.5) + income",
        "np.where(age > 45, np.log(age - 45), 0) + np.abs(np.sign(term - 36)) + np.log10(income)",
        "C(np.floor(age / 10)) + np.where(age > 50, 'old', 'young'):term + np.arcsinh(income) + np.cbrt(term - 40)",
    ],
)
@pytest.mark.parametrize("options", [{"missing": "drop"}, TIDY])
def test_sql_has_a_formulas_terms(run, loans, terms, options):
    model, columns = logreg.fit(f"bad ~ {terms}", loans, l2=1, **options), awkward(loans)
    columns["age"][0], columns["income"][1] = 5, -3.0
    assert_sql_agrees(run, model, columns, unseen="average")


def test_sql_of_an_ordinal_model_and_of_offsets(run, loans):
    ranked = loans.assign(outcome=pd.Categorical(loans.outcome, ["paid", "late", "lost"], ordered=True))
    columns = awkward(loans)
    for formula, options in [
        ("outcome ~ age + grade + offset(np.log(term))", {"ordinal": True}),
        ("bad ~ age + grade", {"ordinal": True}),
        ("bad ~ age + term + offset(np.log(term))", {}),
    ]:
        assert_sql_agrees(run, logreg.fit(formula, ranked, missing="impute", **options), columns)
    model = logreg.fit(loans[["age"]], loans.bad, offset=loans.term.to_numpy() / 100)
    with pytest.raises(ValueError, match="pass offset="):
        model.to_sql()
    with pytest.raises(ValueError, match="name of a column, or one finite number"):
        model.to_sql(offset=[1, 2])
    assert assert_sql_agrees(run, model, columns, offset="term") == 2
    assert_sql_agrees(run, model, columns, offset=-0.5)


@pytest.mark.parametrize("theta", [[-1.0, -2.0], [[0.0, 0.0], [1.0, 2.0], [-1.0, -3.0]]])
def test_sql_never_overflows(run, theta):
    x = [0.0, 20.0, 300.0, 344.0, 360.0, 1e4, 1e300, 1.5e308]
    assert assert_sql_agrees(run, logreg.Model.from_theta(theta), {"x1": [*x, *(-value for value in x)]}) == 2


def test_sql_of_a_wide_model_is_not_too_deep(run):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=3).tolist() for j in range(1, 1201)}
    assert_sql_agrees(run, logreg.Model.from_theta(rng.normal(size=1201) / 30), columns)


@pytest.mark.parametrize("dialect", [None, "own"])
def test_names_and_levels_stay_text(run, dialect):
    levels = ["O'Brien", 'say "hi"', "back\\slash\\", "'); DROP TABLE t; --", "東京 🙂", "", "two\nlines", "{0} %s ?"]
    rng = np.random.default_rng(0)
    columns = {"a \"b\" 'c' \\": rng.choice(levels, 200).tolist(), "größe; --": rng.normal(size=200).tolist()}
    model = logreg.fit(columns, rng.integers(0, 2, 200))
    assert assert_sql_agrees(run, model, columns, dialect and run.__name__.removeprefix("in_")) == 0


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "tsql", "bigquery", "snowflake", "spark"])
def test_other_dialects_mean_the_same(loans, dialect):
    loans = loans.replace({"CA": "C'A\\"})
    model = logreg.fit("bad ~ np.log(income) + state + cr(age, df=3)", loans, **TIDY)
    back = sqlglot.transpile(model.to_sql(dialect), read=dialect, write="duckdb")
    assert_allclose(in_duckdb(back, plain(loans))[:, 0], model.predict_proba(loans)[:, 1], rtol=1e-6)


@pytest.mark.parametrize("declared", ["", "TEXT"])
def test_text_among_sqlites_numbers_gives_null(loans, declared):
    sql = logreg.fit("bad ~ income", loans, missing="indicator").to_sql()
    assert np.isnan(in_sqlite([sql], {"income": ["n/a", "1,200", ""]}, {"income": declared})).all()


def test_sqlite_gives_no_number_for_an_absent_column_or_another_type(loans):
    sql = logreg.fit("bad ~ state + owner", loans, min_count=10).to_sql(unseen="average")
    found = in_sqlite([sql], {"state": ["PR", 3, "CA", "CA"], "owner": [1, 1, "true", 2]})
    assert_array_equal(np.isnan(found[:, 0]), [False, True, True, True])
    assert np.isnan(in_sqlite([sql], {"sate": ["CA"], "owner": [1]})).all()


def test_a_decimal_column_does_not_round_its_fill():
    model = logreg.fit({"x": [0, 0, 0, 1, 1, 1, None, None]}, [0, 0, 1, 0, 1, 1, 0, 1], missing="impute")
    assert in_duckdb([model.to_sql()], {"x": pa.array([None], pa.decimal128(38, 0))}) == pytest.approx(0.5)


def test_a_pipeline_reads_pandas_own_types(loans):
    loans = loans.assign(rate=np.float32(loans.term / 100), band=pd.cut(loans.age, 3)).astype({"grade": "string"})
    model = logreg.fit("bad ~ grade + C(rate)", loans, missing="indicator")
    assert_allclose(model.to_sklearn(unseen="average").predict_proba(loans), model.predict_proba(loans))
    with pytest.raises(ValueError, match="intervals as levels"):
        logreg.fit("bad ~ band", loans).to_sklearn(unseen="average")


def test_sql_refuses_what_it_cannot_say(loans, monkeypatch):
    def own(x):
        return x + 1

    loans = loans.assign(AGE=loans.term, odd=loans.state.replace({"CA": "ny"}), nul=loans.state + "\0x")
    for terms, dialect, message in [
        ("own(age)", None, "your own Python"),
        ("I(age % 7)", None, "% cannot be written in SQL"),
        ("np.floor(np.log10(age * term))", None, "step in log10"),
        ("age + AGE", None, "columns 'age' and 'AGE' for the same"),
        ("odd", "mysql", "levels 'NY' and 'ny' for the same"),
        ("nul", None, "NUL character"),
        ("age", "no such", "dialect"),
    ]:
        with pytest.raises(ValueError, match=message):
            logreg.fit(f"bad ~ {terms}", loans, l2=1).to_sql(dialect)
    with pytest.raises(ValueError, match="conditional model cannot be exported"):
        logreg.fit("bad ~ age", loans, conditional_on=np.arange(len(loans)) // 4).to_sql()
    with pytest.raises(ValueError, match="past the limit of 1,000,000"):
        logreg.Model.from_theta(np.ones((101, 100))).to_sql()


def is_own(estimator):
    parts = [estimator, *(value for value in estimator.get_params().values() if hasattr(value, "fit"))]
    return all(type(part).__module__.startswith("sklearn.") for part in parts)


@pytest.mark.parametrize("y", ["bad", "outcome"])
def test_an_arrays_model_is_scikit_learns_class(loans, y):
    X = loans[["age", "term"]].to_numpy()
    model = logreg.fit(X, loans[y])
    exported = model.to_sklearn()
    assert type(exported) is LogisticRegression
    assert_allclose(exported.predict_proba(X), model.predict_proba(X), rtol=1e-12)
    assert_array_equal(exported.predict(X), model.predict(X))
    X = loans[["age", "income"]].to_numpy()
    model = logreg.fit(X, loans[y], missing="indicator")
    assert_allclose(model.to_sklearn().predict_proba(X), model.predict_proba(X), rtol=1e-12)


@pytest.mark.parametrize("unseen", ["error", "reference", "average"])
@pytest.mark.parametrize("options", [{"missing": "drop", "l2": 1}, {"missing": "impute", "l2": 1}, TIDY])
@pytest.mark.parametrize("y", ["bad", "outcome"])
def test_a_frames_model_is_a_pipeline_that_refuses_alike(loans, y, options, unseen):
    loans.loc[:40, "term"] = np.nan
    model = logreg.fit(f"{y} ~ income + age + grade + state + owner + C(term)", loans, **options)
    exported, rows = model.to_sklearn(unseen=unseen), pd.DataFrame(awkward(loans))
    assert is_own(exported)
    for row in (rows.iloc[[at], ::-1] for at in range(50, len(rows))):
        try:
            expected = model.predict_proba(row, unseen=unseen)
        except ValueError:
            with pytest.raises(ValueError, match=r"NaN|infinity|unknown"):
                exported.predict_proba(row)
        else:
            assert_allclose(exported.predict_proba(row), expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{"missing": "drop", "l2": 1}, TIDY])
def test_a_pipeline_runs_in_onnx(loans, options):
    to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx  # it can trail scikit-learn's releases
    X = loans[COLUMNS].astype({"owner": float, "age": float, "term": float})
    model = logreg.fit("bad ~ income + age + grade + state + owner + C(term)", X.assign(bad=loans.bad), **options)
    X = (X if options == TIDY else X.dropna()).replace({"TX": "PR"})
    feed = {
        name: np.array(column.tolist(), str if name in ("grade", "state") else "f")[:, None]
        for name, column in X.items()
    }
    example = pd.DataFrame({name: column[:1, 0] for name, column in feed.items()}).astype(
        {"grade": object, "state": object}
    )
    onnx = to_onnx(model.to_sklearn(unseen="average"), example, options={"zipmap": False})
    _, found = onnxruntime.InferenceSession(onnx.SerializeToString()).run(None, feed)
    assert_allclose(found, model.predict_proba(X, unseen="average"), atol=1e-5)


def test_the_event_stays_last(loans):
    model = logreg.fit(loans[["age", "term"]], loans.bad, event=0)
    exported = model.to_sklearn()
    assert_array_equal(exported.predict(loans), model.predict(loans))
    assert_allclose(exported.predict_proba(loans), model.predict_proba(loans))


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("age * owner", {}, "such as age:owner"),
        ("np.log(age)", {}, r"such as np.log\(age\)"),
        ("age + offset(np.log(term))", {}, "has no offset"),
        ("age", {"ordinal": True}, "has no ordinal model"),
    ],
)
def test_scikit_learn_gets_nothing_that_it_cannot_compute(loans, terms, options, message):
    with pytest.raises(ValueError, match=message):
        logreg.fit(f"bad ~ {terms}", loans, **options).to_sklearn()
