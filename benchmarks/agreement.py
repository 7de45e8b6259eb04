"""Runs the calls that docs/from-r.md and docs/penalties.md pair, and exits 1 if any pair disagrees.

Needs statsmodels, scikit-learn, and R with the packages that agreement.R names. RSCRIPT is the path of Rscript.
A name that starts with ~ is a known difference in convention: its size is printed, and not judged.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import StandardScaler
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats.diagnostic_gen import test_chisquare_binning

import logreg

ADDITIVE, CROSSED = "y ~ x + z + g + b", "y ~ x + z + g * b"
TOLERANCE = 1e-6
# confint interpolates, and marginaleffects differentiates numerically.
LOOSER = dict.fromkeys(["profile limits", "margins", "margins, at", "marginal effects"], 1e-4)


def generate(m=600):
    random, row = np.random.default_rng(0), np.arange(m)
    d = pd.DataFrame({"x": random.normal(size=m), "g": random.choice(list("abc"), m), "b": random.integers(0, 2, m)})
    d["z"], d["age"] = 0.5 * d.x + random.normal(size=m), np.round(18 + random.gamma(2, 10, m))
    scores = 0.8 * d.x - 0.4 * d.z + 0.5 * (d.g == "b") + d.b * np.where(d.g == "c", 1, 0.3) + np.log(d.age / 50)
    d["y"] = 1 * (scores + random.logistic(size=m) > 0)
    d["k"] = np.digitize(scores + random.logistic(size=m), [-1, 1])
    d["t"], d["w"], d["n"] = random.uniform(1, 3, m), random.uniform(50, 200, m), random.integers(1, 6, m)
    d["e"] = random.binomial(d.n, special.expit(scores))
    return d.assign(f=d.n - d.e, c1=row // 15, c2=random.integers(0, 30, m), h=row // 120, fold=row % 5)


def run_r(d):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "rows.csv"
        d.to_csv(file, index=False)
        command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R"), file]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return {name: np.array(figures.split(), float) for name, figures in (line.split("\t") for line in lines)}


def flat(figures):
    """One vector, with matrices by column, as in R."""
    parts = figures if isinstance(figures, tuple) else (figures,)
    return np.concatenate([np.asarray(part, float).ravel("F") for part in parts])


def difference(ours, theirs):
    """The largest relative difference. Figures below 1e-6, such as the lasso's zeros, count as that large."""
    ours, theirs = flat(ours), flat(theirs)
    return np.max(np.abs(ours - theirs) / np.maximum(np.abs(ours), 1e-6)) if ours.shape == theirs.shape else np.inf


def summarise(formula, d, sample_weight=None, firth=False, **options):
    return logreg.summary(logreg.fit(formula, d, sample_weight=sample_weight, firth=firth), d, **options)


def logit(formula, d, **options):
    return smf.logit(formula, d).fit(disp=False, tol=1e-12, **options)


def glm(formula, d, **options):
    return smf.glm(formula, d, family=sm.families.Binomial(), **options).fit(tol=1e-13)


def in_order(result, s):
    """statsmodels puts factors first. These are the positions of logreg's coefficients among its own."""
    names = [name.replace("[T.", "=").replace("]", "").lower() for name in result.params.index]
    return [names.index(name) for name in s.names] if set(names) == set(s.names) else list(range(len(names)))


def limits(table):
    return table.estimate, table.se, table.interval()


# Each of these yields a name, logreg's figures and, by library, any others. R's are found by the name.


def fits(d, new):
    def pair(name, s, result):
        order = in_order(result, s)
        return name, (s.theta, s.se), {"statsmodels": (result.params.iloc[order], result.bse.iloc[order])}

    for name, ours, theirs in [
        ("fit", ADDITIVE, ADDITIVE),
        ("factor", "y ~ C(k)", "y ~ C(k)"),
        ("reference", "y ~ C(g, reference='b')", "y ~ C(g, Treatment('b'))"),
        ("interaction", CROSSED, CROSSED),
        ("I", "y ~ x + I(x**2)", "y ~ x + I(x**2)"),
        ("bs", "y ~ bs(x, df=5)", "y ~ bs(x, df=5)"),
    ]:
        yield pair(name, summarise(ours, d), logit(theirs, d))
    s, result = summarise("y ~ 0 + g + x", d), logit("y ~ 0 + g + x", d)
    yield "no intercept", (s.theta[1:], s.se[1:]), {"statsmodels": (result.params, result.bse)}
    s = summarise("y ~ poly(x, 3)", d)
    yield "poly", (s.theta, s.se), {}

    s, result = summarise("y ~ cr(x, df=3)", d), logit("y ~ cr(x, df=3, constraints='center')", d)
    yield "cr", s.predict(new).estimate, {"statsmodels": result.predict(new)}
    yield pair("cr, coefficients", s, result)
    yield "~ cr, coefficients", s.theta, {}
    result = logit("y ~ cr(age, knots=[30, 45], constraints='center')", d)
    ours = summarise("y ~ cr(age, knots=[30, 45])", d).predict(new).estimate
    yield "cr, knots", ours, {"statsmodels": result.predict(new)}
    ours = summarise("y ~ cr(age, df=3)", d).predict(d).estimate
    yield "cr, tied values", ours, {"statsmodels": logit("y ~ cr(age, df=3, constraints='center')", d).predict()}
    yield "~ cr, tied values", ours, {}

    yield pair("offset", summarise("y ~ x + offset(log(t))", d), glm("y ~ x", d, offset=np.log(d.t)))
    s, result = summarise("cbind(e, f) ~ x", d), glm("e + f ~ x", d)
    yield pair("cbind", s, result)
    yield "cbind, log-likelihood", s.loglik, {"statsmodels": result.llf - np.log(special.comb(d.n, d.e)).sum()}
    yield "~ cbind, AIC", s.aic, {"statsmodels": result.aic}
    s = summarise("y ~ x", d, "n", weights_are="counts")
    yield pair("counts", s, glm("y ~ x", d, freq_weights=d.n))
    yield "~ counts, BIC", s.bic, {}
    yield "~ counts, HC0", summarise("y ~ x", d, "n", weights_are="counts", cov="HC0").se, {}

    s, result = summarise("k ~ x + g", d), smf.mnlogit("k ~ x + g", d).fit(disp=False, tol=1e-12)
    order = in_order(result, s)
    theirs = (result.params.iloc[order], result.bse.iloc[order])
    yield "many classes", (s.theta[1:].T, s.se[1:].T), {"statsmodels": theirs}
    for rows in (len(d), 40):
        s = summarise("y ~ x + z + b", d.head(rows), firth=True)
        yield f"Firth, {rows} rows", (s.theta, s.p, s.interval()), {}
        yield f"~ Firth's errors, {rows} rows", s.se, {}


def families(d):
    s = logreg.summary(logreg.fit("k ~ x + z + b", d, ordinal=True), d)
    result = OrderedModel(d.k, d[["x", "z", "b"]], distr="logit").fit(method="newton", tol=1e-10, disp=False)
    theirs = result.params[:3], result.model.transform_threshold_params(result.params)[1:-1]
    yield "ordinal", (s.theta[1:], s.cuts), {"statsmodels": theirs}
    yield "ordinal, errors", (s.se[1:], s.cuts_se), {}
    yield "lrm", (-s.cuts, s.theta[1:], s.cuts_se, s.se[1:]), {}
    s = logreg.summary(logreg.fit("y ~ x + z + b", d, conditional_on="c1"), d)
    result = ConditionalLogit(d.y, d[["x", "z", "b"]], groups=d.c1).fit(method="newton", tol=1e-10, disp=False)
    yield "conditional", (s.theta[1:], s.se[1:]), {"statsmodels": (result.params, result.bse)}
    X, y = d[["x", "z", "age", "b"]].to_numpy(), d.y.to_numpy()
    yield "bounds", logreg.fit(X, y, l1=8, bounds=(0, 0.5)).theta, {}


def tests(d):
    s, crossed, r, large = summarise(ADDITIVE, d), summarise(CROSSED, d), logit(ADDITIVE, d), logit(CROSSED, d)
    order = in_order(r, s)
    theirs = (np.column_stack([r.params, r.bse, r.tvalues, r.pvalues])[order], r.llf, r.aic, r.bic)
    yield "summary", (s.theta, s.se, s.z, s.p, s.loglik, s.aic, s.bic), {"statsmodels": theirs}
    yield "~ glm's default stop", s.se, {}
    yield "Wald limits", s.interval(), {"statsmodels": r.conf_int().iloc[order]}
    yield "profile limits", s.interval(method="profile"), {}

    def figures(tested):
        return tested.statistic, tested.df, tested.p

    def wald_terms(result, names):
        return result.wald_test_terms(scalar=True).table.loc[list(names), ["statistic", "df_constraint", "pvalue"]]

    yield "terms", figures(crossed.terms()), {}
    wald = crossed.terms(method="wald")
    yield "terms, Wald", figures(wald), {}
    yield "~ terms, Wald, type III", wald.statistic, {"statsmodels": wald_terms(large, wald.names).statistic}
    wald = s.terms(method="wald")
    yield "terms, Wald, additive", figures(wald), {"statsmodels": wald_terms(r, wald.names)}
    yield "compare", figures(logreg.compare(s, crossed)), {}
    tested = r.t_test("x - z = 0")
    theirs = (tested.effect, tested.sd, tested.conf_int())
    yield "contrast", limits(s.contrast({"x": 1, "z": -1})), {"statsmodels": theirs}

    def errors(cov_type, **settings):
        return {"statsmodels": logit(ADDITIVE, d, cov_type=cov_type, cov_kwds=settings).bse.iloc[order]}

    yield "HC0", summarise(ADDITIVE, d, cov="HC0").se, errors("HC0")
    for cov in ("HC1", "HC3"):
        se = summarise(ADDITIVE, d, cov=cov).se
        yield cov, se, {}
        yield f"~ {cov}", se, errors(cov)
        yield f"statsmodels' {cov} is HC0", summarise(ADDITIVE, d, cov="HC0").se, errors(cov)
    se = summarise(ADDITIVE, d, cluster="c1").se
    yield "cluster", se, errors("cluster", groups=d.c1)
    yield "~ vcovCL's default", se, {}
    se = summarise(ADDITIVE, d, cluster=["c1", "c2"]).se
    yield "two-way cluster", se, errors("cluster", groups=d[["c1", "c2"]].to_numpy())
    s = summarise(ADDITIVE, d, "w", strata="h", cluster="c1")
    yield "survey", (s.theta, s.se, s.z, s.p, s.interval()), {}
    terms = s.terms()
    g = terms.names.index("g")
    yield "survey, terms", (terms.statistic[g], terms.df[g], terms.denominator_df, terms.p[g]), {}


def probabilities(d, new):
    s, r = summarise(CROSSED, d), logit(CROSSED, d)
    ours, theirs = s.predict(new), r.get_prediction(new)
    yield "predict", (ours.estimate, ours.interval()), {"statsmodels": (theirs.predicted, theirs.conf_int())}
    yield "predict, errors", ours.se, {"statsmodels": theirs.se}

    def means(frames):
        return {"statsmodels": pd.concat(r.get_prediction(rows, average=True).summary_frame() for rows in frames)}

    margins = s.margins("g")
    yield "margins", limits(margins), means(d.assign(g=level) for level in "abc")
    yield "margins, at", limits(s.margins("x", at=[-1, 1])), means(d.assign(x=x) for x in (-1, 1))
    yield "differences", limits(margins.differences()), {}
    yield "ratios", (margins.ratios().estimate, margins.ratios().interval()), {}
    yield "~ ratioavg's limits", margins.ratios().interval(), {}
    yield "marginal effects", limits(s.marginal_effects()), {}
    for name, formula in [("marginal effects, plain", "y ~ b + x + z"), ("~ marginal effects, factor", "y ~ g + x")]:
        ours, theirs = summarise(formula, d).marginal_effects(), logit(formula, d).get_margeff(dummy=True)
        yield name, (ours.estimate, ours.se), {"statsmodels": (theirs.margeff, theirs.margeff_se)}


def checks(d):
    def hosmer_lemeshow(rows):
        p = logit(ADDITIVE, rows).predict()
        found = test_chisquare_binning(np.c_[1 - rows.y, rows.y], np.c_[1 - p, p], sort_var=p, bins=10)
        return found.statistic, found.df, found.pvalue

    ours, r = summarise(ADDITIVE, d).diagnostics(), logit(ADDITIVE, d)
    yield "residuals", (ours.residuals, ours.pearson_residuals), {"statsmodels": (r.resid_dev, r.resid_pearson)}
    yield "leverage", ours.leverage, {"statsmodels": r.get_influence().hat_matrix_diag}
    yield "Cook's distance", ours.cooks_distance, {"statsmodels": r.get_influence().cooks_distance[0]}
    yield "vif", list(ours.vif.values()), {}
    found = ours.hosmer_lemeshow
    yield "Hosmer-Lemeshow", (found.statistic, found.df, found.p), {"statsmodels": hosmer_lemeshow(d)}
    found = summarise(ADDITIVE, d.head(595)).diagnostics().hosmer_lemeshow
    yield "Hosmer-Lemeshow, uneven", found.statistic, {}
    yield "~ Hosmer-Lemeshow, uneven", found.statistic, {"statsmodels": hosmer_lemeshow(d.head(595))[0]}
    found = logreg.validate(logreg.fit(ADDITIVE, d.head(300)), d.tail(300))
    yield "validate", (found.auc, found.brier, found.calibration_slope), {}
    yield "calibration intercept", found.calibration_intercept, {}
    yield "~ val.prob's intercept", found.calibration_intercept, {}


def penalties(d, s=8):
    X, y, m = d[["x", "z", "age", "b"]].to_numpy(), d.y.to_numpy(), len(d)
    exact = {"solver": "saga", "tol": 1e-13, "max_iter": 100_000, "random_state": 0}
    scaler = StandardScaler().fit(X)

    def ours(r=0.5, **options):
        return logreg.fit(X, y, l1=s * r, l2=s * (1 - r), **options).theta

    def scikit(rows=X, sample_weight=None, **options):
        fitted = LogisticRegression(**exact | options).fit(rows, y, sample_weight)
        return np.r_[fitted.intercept_, fitted.coef_[0]]

    def regularised(r, factors=(0, 1, 1, 1, 1), warm=True):
        model = sm.GLM(y, sm.add_constant(X), sm.families.Binomial())
        settings = {"start_params": model.fit().params if warm else None, "cnvrg_tol": 1e-12, "maxiter": 2000}
        return model.fit_regularized(alpha=np.multiply(factors, s / m), L1_wt=r, **settings).params

    yield "no penalty", logreg.fit(X, y).theta, {"scikit-learn": scikit(C=np.inf, solver="newton-cholesky")}
    for r in (0, 0.5, 1):
        theirs = {"scikit-learn": scikit(C=1 / s, l1_ratio=r), "statsmodels": regularised(r or 1e-12)}
        yield f"penalty, r = {r}", ours(r), theirs
    yield "~ L1_wt=0", ours(0), {"statsmodels": regularised(0)}
    yield "~ one alpha", ours(), {"statsmodels": regularised(0.5, 1)}
    scaled = scikit(scaler.transform(X), C=1 / s, l1_ratio=0.5)
    coef = scaled[1:] / scaler.scale_
    yield "standardize", ours(standardize=True), {"scikit-learn": (scaled[0] - coef @ scaler.mean_, coef)}
    theta, factors = ours(penalty_factor=[0, 1, 2, 3]), [0, 0, 1, 2, 3]
    yield "penalty_factor", theta, {"statsmodels": regularised(0.5, factors)}
    yield "~ penalty_factor, cold start", theta, {"statsmodels": regularised(0.5, factors, warm=False)}
    yield "penalty, weights", ours(sample_weight=d.n), {"scikit-learn": scikit(X, d.n, C=1 / s, l1_ratio=0.5)}
    theirs = scikit(C=1 / s, l1_ratio=0.5, fit_intercept=False)
    yield "penalty, no intercept", ours(intercept=False), {"scikit-learn": theirs}

    strengths = np.array([30.0, 10, 3, 1])
    yield "path", logreg.path(X, y, strengths=strengths).theta.T, {}
    folds = [(np.flatnonzero(d.fold != k), np.flatnonzero(d.fold == k)) for k in range(5)]
    cv = logreg.fit_cv(X, y, folds, strengths=strengths)
    settings = {"cv": folds, "l1_ratios": [1], "scoring": "neg_log_loss", "use_legacy_attributes": False}
    theirs = LogisticRegressionCV(Cs=1 / (0.8 * strengths), **settings, **exact).fit(X, y).scores_
    yield "fit_cv", (cv.mean_scores, cv.score_errors, cv.best_strength, cv.one_se_strength), {}
    yield "fit_cv, scores", cv.scores, {"scikit-learn": -theirs[:, 0]}


def main():
    warnings.filterwarnings("ignore", module="statsmodels")
    d = generate()
    new, from_r, failures = d.head(20).assign(x=2 * d.x), run_r(d), 0
    for group in (fits(d, new), families(d), tests(d), probabilities(d, new), checks(d), penalties(d)):
        for name, ours, others in group:
            if name in from_r:
                others = {"R": from_r.pop(name), **others}
            gaps = {library: difference(ours, theirs) for library, theirs in others.items()}
            agrees = all(gap <= LOOSER.get(name, TOLERANCE) for gap in gaps.values())
            failed = not gaps or not (agrees or name.startswith("~"))
            failures += failed
            cells = "   ".join(f"{library} {gap:.1e}" for library, gap in gaps.items())
            print(f"{name:32}{cells}{'   DISAGREES' * failed}", flush=True)
    if from_r:
        print("Not compared:", *from_r, sep="\n  ")
    return 1 if failures or from_r else 0


if __name__ == "__main__":
    sys.exit(main())
