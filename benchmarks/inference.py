"""Fits with their tables."""

import firthmodels
import numpy as np
import pandas as pd
import peers
import problems
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import Row, accuracy_test, best_time, fastest

import logreg

FORMULA = "y ~ bs(age, df=5) + bmi + np.log(income) + sex + C(education) + region * smoke"


def survey(m):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.uniform(18, 90, m), "bmi": random.normal(27, 4, m)})
    frame["income"], frame["education"] = random.lognormal(10, 0.7, m), random.integers(1, 6, m)
    frame["sex"], frame["region"] = random.choice(["f", "m"], m), random.choice(list("abcdefgh"), m)
    frame["smoke"] = random.integers(0, 2, m)
    scores = ((frame.age - 50) / 30) ** 2 + 0.05 * (frame.bmi - 27) + 0.3 * (frame.sex == "m") + 0.1 * frame.education
    scores += frame.smoke * np.where(frame.region < "d", 0.8, 0.2) - 1
    return frame.assign(y=1 * (scores + random.logistic(size=m) > 0))


def formulas():
    for m in (300_000, 500):
        frame = survey(m)

        def ours(frame=frame):
            return logreg.summary(logreg.fit(FORMULA, frame), frame).se

        def theirs(frame=frame):
            return smf.logit(FORMULA, frame).fit(disp=False).bse

        np.testing.assert_allclose(np.sort(ours()), np.sort(theirs()), rtol=1e-4)
        yield Row(f"formula and summary, {m:,} × 28", best_time(ours), best_time(theirs), "statsmodels")
    frame = survey(1_000_000)
    model, fit_time = logreg.fit(FORMULA, frame), best_time(lambda: logreg.fit(FORMULA, frame))
    calls = {
        "terms": lambda summary: summary.terms(),
        "margins of 8 levels in an interaction": lambda summary: summary.margins("region"),
        "marginal effects": lambda summary: summary.marginal_effects(),
        "diagnostics": lambda summary: summary.diagnostics(),
    }
    for name, call in calls.items():
        seconds = best_time(lambda call=call: call(logreg.summary(model, frame)))
        yield Row(f"summary and {name}, 1,000,000 × 28", seconds, fit_time, "logreg, the fit")


def tables():
    X, y = problems.correlated(1_000_000, 50)
    with_ones, is_accurate = sm.add_constant(X), accuracy_test(X, y, 0.0)

    def statsmodels(tolerance):
        result = sm.Logit(y, with_ones, check_rank=False).fit(disp=False, tol=tolerance)
        assert np.isfinite(result.bse).all()
        return result.params

    def glum(tolerance):
        model = peers.glum_model(len(y), 0.0, tolerance, robust=False).fit(X, y)
        model.coef_table(X, y)
        return peers.theta_of(model)

    ours = best_time(lambda: logreg.summary(logreg.fit(X, y), X, y).p)
    for name, solve in (("statsmodels", statsmodels), ("glum", glum)):
        yield Row("fit and summary, 1,000,000 × 50", ours, *fastest({name: solve}, is_accurate))

    yield from formulas()

    X, y = problems.correlated(5_000, 20, 0.5)

    def our_limits():
        return logreg.summary(logreg.fit(X, y, firth=True), X, y).interval(method="profile")

    def their_limits():
        return firthmodels.FirthLogisticRegression().fit(X, y).conf_int(method="pl")

    np.testing.assert_allclose(np.roll(our_limits(), -1, axis=0), their_limits(), atol=1e-3)
    yield Row("Firth with profile intervals, 5,000 × 20", best_time(our_limits), best_time(their_limits), "firthmodels")
