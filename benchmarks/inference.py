"""Fits with their tables."""

import firthmodels
import numpy as np
import peers
import problems
import statsmodels.api as sm
from harness import Row, accuracy_test, best_time, fastest

import logreg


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
    for name, solve, target in (("statsmodels", statsmodels, 10), ("glum", glum, 4)):
        yield Row("fit and summary, 1,000,000 × 50", ours, *fastest({name: solve}, is_accurate), target)

    X, y = problems.correlated(5_000, 20, 0.5)

    def our_limits():
        return logreg.summary(logreg.fit(X, y, firth=True), X, y).interval(method="profile")

    def their_limits():
        return firthmodels.FirthLogisticRegression().fit(X, y).conf_int(method="pl")

    np.testing.assert_allclose(np.roll(our_limits(), -1, axis=0), their_limits(), atol=1e-3)
    yield Row(
        "Firth with profile intervals, 5,000 × 20", best_time(our_limits), best_time(their_limits), "firthmodels", 2
    )
