"""Formulas: their columns beside formulaic's own, what they learn, and what they refuse."""

import pickle
import warnings

import dask.dataframe as dd
import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import logreg

RICH = "y ~ cr(age, knots=[35, 55]) + race * smoke + C(site):log(income) + poly(income, 2)"
CONTAINERS = {
    "pandas": lambda frame: frame,
    "Polars": pl.from_pandas,
    "Dask": lambda frame: dd.from_pandas(frame, npartitions=3),
}
anywhere = pytest.mark.parametrize("place", CONTAINERS.values(), ids=CONTAINERS)


def risks(model, frame, **options):
    return np.asarray(model.predict_proba(frame, **options))[:, 1]


@pytest.mark.parametrize(
    "terms",
    [
        "age + log(income) + np.sqrt(income) + I(age**2 / 100)",
        "poly(age, 3) + scale(income) + center(smoke)",
        "poly(age, 2, raw=True)",
        "bs(age, df=5) + bs(income, knots=[15, 25], degree=2, lower_bound=0)",
        "cr(age, df=4, constraints='center') + cr(income, knots=[15, 25], constraints='center')",
        "race * smoke + C(site) * race + age:race + age",
        "0 + race + smoke",
        "C(race, contr.treatment('white')) * bs(age, df=4)",
    ],
)
def test_the_coefficients_are_those_of_formulaics_columns(people, terms):
    model, matrix = logreg.fit(f"y ~ {terms}", people), formulaic.model_matrix(terms, people)
    has_intercept = "Intercept" in matrix
    by_hand = logreg.fit(matrix.to_numpy(float)[:, int(has_intercept) :], people.y, intercept=has_intercept)
    assert_allclose(np.sort(model.coef), np.sort(by_hand.coef), rtol=1e-6, atol=1e-9)
    assert model.cost == pytest.approx(by_hand.cost, rel=1e-12)


@pytest.mark.parametrize(
    "terms",
    ["race:C(site)", "race + race:C(site)", "0 + race:C(site)", "age:race", "age:race:C(smoke)", "race / age", "1",
     "(age + race + smoke)**2", "race * C(site) * C(smoke)", "race:C(site) + race:C(smoke)", "0 + age + age:race",
     "I(age > 40) * race"],
)  # fmt: skip
def test_any_mix_of_terms_has_full_rank_and_statsmodels_fit(people, terms):
    model, theirs = logreg.fit(f"y ~ {terms}", people), smf.logit(f"y ~ {terms}", people).fit(disp=0)
    assert logreg.summary(model, people).n_parameters == len(theirs.params)
    assert_allclose(risks(model, people), theirs.predict(people), atol=1e-8)


def test_names_are_those_of_a_frame_without_a_formula(people):
    model = logreg.fit("y ~ age + C(race, reference='white') * smoke + C(site) + cr(income, df=2)", people)
    assert model.names == (
        *("intercept", "age", "race=black", "race=other", "smoke", "site=2", "site=3"),
        *("cr(income, df=2)[1]", "cr(income, df=2)[2]", "race=black:smoke", "race=other:smoke"),
    )
    columns = people.drop(columns="vote")
    with_dot, plain = logreg.fit("y ~ .", columns), logreg.fit(columns, "y")
    assert with_dot.names == plain.names
    assert_allclose(with_dot.theta, plain.theta, rtol=1e-9)


@pytest.mark.parametrize(
    "factor",
    ["C(race, Treatment('white'))", "C(race, Treatment(reference='white'))", "C(race, contr.treatment(base='white'))",
     "C(race, levels=['white', 'black', 'other', 'unused'])", "factor(race, reference='white')"],
)  # fmt: skip
@anywhere
def test_ways_to_choose_the_reference(people, place, factor):
    assert logreg.fit(f"y ~ {factor}", place(people)).names == ("intercept", "race=black", "race=other")


@anywhere
def test_every_frame_gives_the_same_model(people, place):
    model, expected = logreg.fit(RICH, place(people)), logreg.fit(RICH, people)
    assert model.names == expected.names
    assert_allclose(model.theta, expected.theta, rtol=1e-5, atol=1e-7)
    assert_allclose(risks(model, place(people)), risks(expected, people), atol=1e-7)
    assert_allclose(logreg.summary(model, place(people)).se, logreg.summary(expected, people).se, rtol=1e-5)


def test_a_row_is_scored_alike_in_any_company(people):
    model = logreg.fit("y ~ bs(age, df=5) + cr(income, df=3) * race + poly(site, 2) + I(scale(age) * smoke)", people)
    alone = [risks(model, people.iloc[[row]])[0] for row in range(5)]
    assert_allclose(alone, risks(model, people)[:5], rtol=1e-12)


def test_a_natural_spline_has_centred_columns_and_is_straight_outside(people):
    model = logreg.fit("y ~ cr(age, df=3)", people)
    assert len(model.coef) == 3
    assert model.decision_function(people).mean() == pytest.approx(model.intercept)
    for beyond in (np.arange(70.0, 300, 20), np.arange(-200.0, 20, 20)):
        assert_allclose(np.diff(model.decision_function(pd.DataFrame({"age": beyond})), 2), 0, atol=1e-10)


def test_a_b_spline_goes_on_or_is_clipped(people):
    new = pd.DataFrame({"age": [people.age.max(), 90]})
    cubic, curve, clipped = (
        logreg.fit(f"y ~ {term}", people) for term in ("poly(age, 3)", "bs(age)", "bs(age, extrapolation='clip')")
    )
    assert_allclose(curve.decision_function(new), cubic.decision_function(new), rtol=1e-8)
    assert_allclose(clipped.decision_function(new), curve.decision_function(new)[0], rtol=1e-8)


def test_a_polynomial_in_years_keeps_its_digits(people):
    shifted = logreg.fit("y ~ poly(age, 6)", people.assign(age=people.age + 2000))
    assert_allclose(shifted.theta, logreg.fit("y ~ poly(age, 6)", people).theta, rtol=1e-7)


@anywhere
def test_gaps_are_refused_or_dropped_in_the_columns_in_use(people, place):
    people.loc[[3, 4], "age"], people.loc[9, "race"], people.loc[11, "site"] = np.nan, None, np.nan
    people.loc[9, "income"] = 1e6
    formula = "y ~ I(age > 40) + race + poly(income, 2)"
    with pytest.raises(ValueError, match=r"missing values.*'age'"):
        logreg.fit(formula, place(people))
    model = logreg.fit(formula, place(people), missing="drop")
    assert model.n_dropped == 3
    assert_allclose(model.theta, logreg.fit(formula, people.drop([3, 4, 9])).theta, rtol=1e-5)
    with pytest.raises(ValueError, match="missing values"):
        model.predict(people)


def test_imputation_fills_the_variables_before_the_terms(people):
    complete, formula = people.copy(), "y ~ cr(age, df=3) * smoke + C(site) + I(race == 'black')"
    people.loc[:20, "age"], people.loc[30:40, "site"], people.loc[50:60, "race"] = np.nan, np.nan, None
    complete = people.fillna({"age": people.age.median(), **people[["site", "race"]].mode().iloc[0]})
    model = logreg.fit(formula, people, missing="impute")
    assert "site=2" in model.names
    assert_allclose(risks(model, people), risks(logreg.fit(formula, complete), complete), rtol=1e-9)


def test_an_unseen_level_is_an_error_unless_asked_for(people):
    model = logreg.fit("y ~ C(site) * age", people)
    with pytest.raises(ValueError, match=r"'site' has the level 9 at row 0.*1, 2, 3"):
        model.predict(people.assign(site=9))
    assert_array_equal(risks(model, people.assign(site=9), unseen="reference"), risks(model, people.assign(site=1.0)))


@pytest.mark.parametrize(
    ("term", "value", "what"),
    [("log(income)", -1, "not a number"), ("log(income)", 0, "infinite"), ("I(log(income) > 2)", -1, "not a number"),
     ("cr(sqrt(income), knots=[5])", -1, "not a number"), ("I(1 / income)", 0, "infinite")],
)  # fmt: skip
@pytest.mark.parametrize("missing", ["error", "drop"])
def test_a_transform_that_makes_no_number_names_its_term_and_row(people, term, value, what, missing):
    model = logreg.fit(f"y ~ {term} + age", people)
    people.loc[17, "income"] = value
    for call in (
        lambda: model.predict(people),
        lambda: logreg.fit(
            f"y ~ {term} + age",
            people.assign(age=people.age.mask((people.index == 2) & (missing == "drop"))),
            missing=missing,
        ),
    ):
        with pytest.raises(ValueError, match=rf"{what}.* at row 17, where income is") as caught:
            call()
        assert term in str(caught.value)


def test_where_guards_a_logarithm(people):
    people.loc[:50, "income"] = 0.0
    model = logreg.fit("y ~ np.where(income > 0, log(income), 0)", people)
    assert_allclose(model.theta, logreg.fit(np.log(people.income.replace(0, 1)).to_numpy(), people.y).theta)


def test_a_caret_is_a_power_as_in_r(people):
    assert_array_equal(*(logreg.fit(f"y ~ I(site{sign}2 + smoke)", people).theta for sign in ("^", "**")))


@pytest.mark.parametrize(
    "name", ["my age", 'it\'s "old"', "class", "a.b", "µ", "1", "a + b", "__import__('os')", "C", "in", "_column_0_"]
)
def test_odd_column_names_stay_text(people, name, tmp_path):
    frame, expected = people.rename(columns={"age": name}), logreg.fit("y ~ age * smoke + log(age)", people)
    for column in (f"`{name}`", f"Q({name!r})"):
        model = logreg.fit(f"y ~ {column} * smoke + log({column})", frame)
        model.save(tmp_path / "model.json")
        assert model.names[1] == name
        assert_array_equal(risks(logreg.load(tmp_path / "model.json"), frame), risks(expected, people))
    assert logreg.fit(f"y ~ . - `{name}`", frame[["y", name, "smoke"]]).names == ("intercept", "smoke")


@anywhere
def test_an_outcome_and_an_offset_may_be_expressions(people, place):
    model = logreg.fit("I(vote == 'b') ~ age + offset(0.1 * log(income))", place(people))
    offset = 0.1 * np.log(people.income)
    expected = logreg.fit(people[["age"]], people.vote == "b", offset=offset)
    assert_allclose(model.theta, expected.theta, rtol=1e-6)
    assert_allclose(risks(model, place(people)), risks(expected, people, offset=offset), rtol=1e-6)
    assert logreg.summary(model, place(people)).loglik == pytest.approx(-expected.cost * len(people))


def test_cbind_gives_events_in_trials():
    frame = pd.DataFrame({"dose": [1, 2, 3, 4, 5], "ill": [1, 4, 6, 9, 0], "well": [9, 8, 4, 2, 0]})
    model, trials = logreg.fit("cbind(ill, well) ~ dose", frame), (frame.ill + frame.well)[:4]
    assert_allclose(model.theta, logreg.fit(frame.dose[:4], frame.ill[:4] / trials, sample_weight=trials).theta)
    assert "binomial" in str(logreg.summary(model, frame))
    with pytest.raises(ValueError, match="row 1"):
        logreg.fit("cbind(ill, well) ~ dose", frame.assign(ill=[1, -4, 6, 9, 0], well=[9, -8, 4, 2, 0]))


def test_a_dot_leaves_out_named_weights_and_is_no_cluster(people):
    frame = people[["y", "age", "site", "income"]]
    model = logreg.fit("y ~ .", frame, sample_weight="income")
    assert model.names == ("intercept", "age", "site")
    with pytest.raises(ValueError, match="numeric feature"):
        logreg.summary(model, frame, cluster="site")
    logreg.summary(logreg.fit("y ~ age + site", frame), frame, cluster="site")


def decades(age):
    return (age - 20.01) // 10 % 4


def test_the_callers_functions_and_constants_are_in_scope(people):
    knots, cutoff = np.array([35, 55]), 20  # noqa: F841
    model = logreg.fit("y ~ C(decades(age)) + I(income > cutoff) + bs(age, knots=knots) + income.clip(10, 30)", people)
    columns = people.assign(a=decades(people.age), b=people.income.clip(10, 30))
    expected = logreg.fit("y ~ C(a) + I(income > 20) + bs(age, knots=[35, 55]) + b", columns, l2=0)
    assert_allclose(risks(pickle.loads(pickle.dumps(model)), people), risks(expected, columns), rtol=1e-9)


@pytest.mark.parametrize(
    "term",
    [
        "I(age - age.mean())",
        "I(age / np.std(age))",
        "pd.qcut(age, 3)",
        "age.rank()",
        "offset(age.rank())",
        "income.clip(upper=income.quantile(0.999))",
    ],
)
@anywhere
def test_code_that_looks_at_other_rows_is_refused(people, place, term):
    with pytest.raises(ValueError, match="depends on the other rows"):
        logreg.fit(f"y ~ {term}", place(people))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ agee", r"'agee'.*'age', 'income', 'race'"),
        ("y ~ log(agee)", r"'agee'.*'age', 'income'"),
        ("y ~ . - Vote", "'Vote'"),
        ("yy ~ age", "'yy'"),
        ("y ~ ns(age, 3)", r"calls ns.*bs, cr"),
        ("y ~ cr(age, dof=3)", "It takes x, df, knots"),
        ("y ~ cr(age)", "give df"),
        ("y ~ bs(smoke, df=6)", "Lower df"),
        ("y ~ poly(smoke, 2)", "too few different values"),
        ("y ~ C(race, reference='White')", "'black', 'other', 'white'"),
        ("y ~ C(race, levels=['white', 'black'])", "leaves out.*'other'"),
        ("y ~ C(race, contr.sum)", "not supported"),
        ("y ~ log(race)", "must hold numbers"),
        ("y ~ I(site == '1')", "compares text with numbers"),
        ("y ~ I(age > 30 & smoke == 1)", r"\(a > 1\) & \(b > 2\)"),
        ("y ~ age + (1 | site)", "mixed"),
        ("age + smoke", "outcome, a ~"),
        ("y + smoke ~ age", "cbind"),
        ("y ~ age + y", "both sides"),
        ("y ~ age +", "cannot be read"),
        ("y ~ log(age", "cannot be read"),
        ("y ~ 2:age", "uses no column"),
        ("y ~ offset(age) * smoke", "term of its own"),
        ("y ~ sqrt(age, 2)", "number of arguments"),
        ("y ~ I(age" + " + age" * 400 + ")", "nested operations"),
        ("y ~ I(outside * age)", "'outside'"),
    ],
)
def test_a_bad_formula_names_its_fault(people, formula, message):
    outside = np.ones(len(people))  # noqa: F841
    with pytest.raises((ValueError, TypeError), match=message):
        logreg.fit(formula, people)


def test_a_formula_needs_frames(people):
    with pytest.raises(TypeError, match="data frame"):
        logreg.fit("y ~ age", people.to_numpy())
    with pytest.raises(TypeError, match="'age'"):
        logreg.fit("y ~ log(age)", people).predict(np.ones((3, 1)))


@pytest.mark.parametrize("term", ["cr(age, df=3)", "bs(age, df=5)"])
def test_dask_refuses_quantile_knots_and_gives_the_form_to_write(people, term):
    with pytest.raises(ValueError, match=rf"{term[:2]}\(age, knots=\[k1, k2\]\)"):
        logreg.fit(f"y ~ {term}", CONTAINERS["Dask"](people))


def test_many_cells_are_stored_sparsely_and_fit_alike(people):
    people["town"] = np.arange(len(people)) % 40
    model = logreg.fit("y ~ C(town) * age", people, l2=1)
    dummies = pd.get_dummies(people.town).to_numpy(float)
    by_hand = logreg.fit(np.column_stack([dummies, people.age, dummies * people[["age"]].to_numpy()]), people.y, l2=1)
    assert_allclose(model.theta, by_hand.theta, atol=1e-4)


@pytest.mark.parametrize("penalty", [{"l2": 5}, {"l1": 0.7}])
@pytest.mark.parametrize("outcome", ["y", "vote"])
def test_a_penalised_interaction_does_not_depend_on_spelling(people, penalty, outcome):
    people["sex"], formula = np.where(people.smoke, "f", "m"), f"{outcome} ~ race * sex + sex * scale(age)"
    renamed = people.replace({"sex": {"f": "w"}, "race": {"black": "zblack"}})
    model, other = logreg.fit(formula, people, **penalty), logreg.fit(formula, renamed, **penalty)
    assert_allclose(model.predict_proba(people), other.predict_proba(renamed), atol=1e-6)
    assert_allclose(*(np.sort(np.abs(each.coef), None) for each in (model, other)), atol=1e-5)


def test_penalty_factors_go_by_variable_term_or_coefficient(people):
    formula = "y ~ cr(age, df=3) + race * smoke"
    model = logreg.fit(formula, people, l1=1e4, penalty_factor={"age": 0, "smoke": 0})
    assert_allclose(risks(model, people), risks(logreg.fit("y ~ cr(age, df=3) + smoke", people), people), atol=1e-6)
    assert_array_equal(model.theta, logreg.fit(formula, people, l1=1e4, penalty_factor=[0, 1, 0, 1]).theta)


def test_cross_validation_learns_knots_from_each_training_fold(people):
    formula, rows = "y ~ bs(age, df=5) + scale(income) * race", np.argsort(people.age.to_numpy())
    train, test = rows[40:], rows[:40]
    result = logreg.fit_cv(formula, people, [(train, test)], l1_ratio=0, strengths=[0.5])
    fold = logreg.fit(formula, people.iloc[train], l2=0.5 * len(train) / len(rows))
    assert result.scores[0, 0] == pytest.approx(logreg.validate(fold, people.iloc[test]).log_loss, rel=1e-6)
    assert_allclose(result.model.theta, logreg.fit(formula, people, l2=0.5).theta, atol=1e-6)


@anywhere
def test_a_path_takes_a_formula(people, place):
    last = logreg.path(RICH, place(people), l1_ratio=0.5, strengths=[8, 2]).models[-1]
    assert_allclose(risks(last, people), risks(logreg.fit(RICH, people, l1=1, l2=1), people), atol=1e-5)


def test_a_start_model_may_be_in_another_coding(people):
    formula = "y ~ race * smoke + log(age)"
    ridge, plain = logreg.fit(formula, people, l2=1), logreg.fit(formula, people)
    assert_allclose(logreg.fit(formula, people, start=ridge).theta, plain.theta, atol=1e-8)
    assert_allclose(logreg.fit(formula, people, l2=1, start=plain).theta, ridge.theta, atol=1e-8)


def test_later_online_batches_keep_the_first_ones_knots(people):
    formula, optimizer = "y ~ cr(age, df=3) + race", logreg.SinglePassSGD(0.01)
    first = logreg.fit(formula, people[:300], optimizer=optimizer)
    later = logreg.fit(formula, people[300:].assign(age=45.0), optimizer=optimizer, start=first)
    assert later.names == first.names
    for other in ("y ~ age", "y ~ cr(age, df=3) + C(race, reference='white')"):
        with pytest.raises(ValueError, match="terms must be those of the start model"):
            logreg.fit(other, people, optimizer=optimizer, start=first)
    listed = logreg.fit("y ~ C(site, levels=[3, 2, 1])", people[people.site > 1], optimizer=optimizer)
    assert listed.names == ("intercept", "site=2", "site=1")


def test_an_empty_cell_is_named_as_redundant(people):
    frame = people[(people.race != "white") | (people.site != 3)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        logreg.fit("y ~ race * C(site)", frame)
    assert "race=white:site=3" in str(caught[0].message)


@anywhere
@pytest.mark.parametrize(
    ("term", "same"),
    [
        ("log(age, 2)", "log2(age)"),
        ("clip(age, None, 50)", "minimum(age, 50)"),
        ("clip(age, 30, np.inf)", "maximum(age, 30)"),
        ("I(tenths > 0.1)", "I(site > 1)"),
        ("C(tenths, reference=0.2)", "C(site, reference=2)"),
        ("at_least_other(ranked)", "I(race in ['other', 'black'])"),
    ],
)
def test_two_spellings_of_a_term_predict_alike(people, place, term, same):
    def at_least_other(column):
        return column >= "other"

    people["tenths"] = (people.site / 10).astype(np.float32)
    people["ranked"] = pd.Categorical(people.race, ["white", "other", "black"], ordered=True)
    if place is pl.from_pandas:  # which keeps no order
        people = pl.from_pandas(people).with_columns(
            pl.col("race").cast(pl.Enum(["white", "other", "black"])).alias("ranked")
        )
    else:
        people = place(people)
    models = logreg.fit(f"y ~ {term}", people), logreg.fit(f"y ~ {same}", people)
    assert_allclose(*(risks(model, people) for model in models), rtol=1e-6)


def test_an_imported_function_wins_over_a_transform_unless_it_is_the_same(people):
    from math import log  # noqa: F401

    from numpy import log10 as sqrt  # noqa: F401

    model = logreg.fit("y ~ log(age) + sqrt(income)", people)
    assert_array_equal(model.theta, logreg.fit("y ~ np.log(age) + log10(income)", people).theta)


def test_an_offset_need_not_be_defined_in_a_dropped_row(people):
    people.loc[3, ["age", "income"]] = np.nan, 0.0
    assert logreg.fit("y ~ age + offset(log(income))", people, missing="drop").n_dropped == 1


def test_a_fold_with_too_few_values_for_a_transform_still_scores(people):
    people["rare"], people.loc[0, "age"] = 1 * (people.index == 5), 99
    formula = "y ~ cr(age, knots=[40, 75]) + scale(rare) + C(floor(scale(income)))"
    assert np.isfinite(logreg.fit_cv(formula, people, l1_ratio=0, strengths=[1]).scores).all()
