"""Whole analyses of public data sets, beside the figures of R's glm, car, marginaleffects, sandwich, survey and rms."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logreg

close = partial(assert_allclose, rtol=1e-6)
# marginaleffects differentiates numerically.
nearly = partial(assert_allclose, rtol=1e-3)
MAIN = "low ~ age + lwt + race + smoke + ht + ui"
MROZ = "lfp ~ k5 + k618 + age + I(age^2) + wc + hc + lwg + inc"


def summarised(formula, frame, **options):
    fit_options = {name: options.pop(name) for name in ("missing", "sample_weight", "firth") if name in options}
    return logreg.summary(logreg.fit(formula, frame, **fit_options), frame, **options)


def picked(table, names):
    at = [table.names.index(name) for name in names]
    return table.estimate[..., at], table.se[..., at]


@pytest.fixture
def birthwt(r_data):
    frame = r_data("birthwt")
    return frame.assign(race=pd.Categorical.from_codes(frame.race - 1, ["white", "black", "other"]))


def test_birthwt_terms(birthwt):
    summary = summarised(MAIN, birthwt)
    terms = summary.terms()
    assert (terms.names, terms.df.tolist()) == (("age", "lwt", "race", "smoke", "ht", "ui"), [1, 1, 2, 1, 1, 1])
    close(terms.statistic, [0.2685559355, 6.4034820614, 7.8297751553, 7.1205242222, 7.6348772383, 3.9294475999])
    close(terms.p[2], 0.019942790535)
    wald = [0.2666384397, 5.6376589630, 7.4228503159, 6.8041517899, 7.2720981900, 3.9856957765]
    close(summary.terms("wald").statistic, wald)


@pytest.mark.parametrize(
    ("cov", "se"),
    [("HC1", [1.227342456910, 0.033580309883, 0.007160104786, 0.512847580752]),
     ("HC3", [1.274862008073, 0.034781090449, 0.007499408118, 0.537617589322])],
)  # fmt: skip
def test_birthwt_small_sample_sandwiches(birthwt, cov, se):
    close(summarised(MAIN, birthwt, cov=cov).se[:4], se)


def test_birthwt_effects_and_risk_ratio(birthwt):
    summary = summarised(MAIN, birthwt)
    estimate, se = picked(summary.marginal_effects(), ["age", "ht", "lwt", "race=black", "race=other", "smoke"])
    close(estimate, [-0.003306100476, 0.373161022659, -0.002949164995, 0.238737184268, 0.160483384602, 0.192488830753])
    nearly(se, [0.006391403324, 0.126485035132, 0.001180676994, 0.100629419134, 0.075938911035, 0.071607904847])
    ratio = summary.margins("smoke").ratios()
    close(np.log(ratio.estimate), [0.5922821941])
    nearly(np.log(ratio.interval()), [[0.1662113081, 1.01835308]])


def test_birthwt_diagnostics(birthwt):
    checks, rows = summarised(MAIN, birthwt).diagnostics(), [0, 1, 12, 131, 188]
    close(checks.leverage[rows], [0.10348531421, 0.03401661231, 0.10106961058, 0.05343254450, 0.09994652481])
    cook = [0.0080124577853, 0.0007627060952, 0.0544615384683, 0.0277338964841, 0.0067787863251]
    close(checks.cooks_distance[rows], cook)
    close(checks.residuals[rows], [-0.8989167224, -0.5563438613, -1.7322795029, 1.7617655966, 0.8536186214])
    close(checks.pearson_residuals[rows], [-0.7055794403, -0.4091171918, -1.8664042406, 1.9288527706, 0.6629876368])
    close(list(checks.vif.values()), [1.038007597, 1.276917223, 1.494940387, 1.315604600, 1.150729487, 1.028438982])
    close([checks.deviance, *checks.hosmer_lemeshow], [203.9480639, 10.9072204111, 8, 0.2070118449])


def test_birthwt_interaction(birthwt):
    large = summarised("low ~ age + lwt + race * smoke + ht + ui", birthwt)
    assert large.names[-2:] == ("race=black:smoke", "race=other:smoke")
    close([large.theta[-2:], large.se[-2:]], [[0.04077950788, -1.25708828846], [1.103118136889, 0.937488274460]])
    test = logreg.compare(summarised(MAIN, birthwt), large)
    close([test.statistic, test.df, test.p], [2.204681711, 2, 0.3320927919])
    close(large.terms().statistic[[2, 3, -1]], [7.8297751553, 7.1205242222, 2.204681711])
    estimate, se = picked(large.marginal_effects(), ["race=black", "race=other", "smoke"])
    close(estimate, [0.2477527847, 0.1304896748, 0.1659713428])
    nearly(se, [0.09802796727, 0.07696117758, 0.07214945176])
    contrast = large.contrast({"smoke": 1, "race=black:smoke": 1})
    close([contrast.estimate, contrast.se], [[1.4789117334], [0.8907437966]])


def test_birthwt_without_an_intercept_and_with_an_offset(birthwt):
    bare, offset = (
        summarised(f"low ~ {terms}", birthwt) for terms in ("0 + race + smoke", "age + smoke + offset(-0.01 * lwt)")
    )
    close(bare.theta[1:], [-1.8405388823, -0.7564507618, -0.7319759829, 1.1160038971])
    close([bare.aic, -2 * bare.null_loglik], [227.9747105, 262.0096343])
    close(offset.theta, [1.13689869465, -0.04067715963, 0.67395898644])
    close([offset.aic, -2 * offset.null_loglik], [229.0035312, 229.1419376])


def test_mroz_quadratic(r_data):
    summary = summarised(MROZ, r_data("Mroz"))
    close([summary.theta[4], summary.se[4], summary.aic], [-0.001478428905, 0.001358386420, 922.0767214])
    effects = summary.marginal_effects()
    assert effects.names == ("k5", "k618", "age", "wc=yes", "hc=yes", "lwg", "inc")
    estimate, se = picked(effects, ["age", "k5", "wc=yes"])
    close(estimate, [-0.012737137667, -0.292364557777, 0.164330619146])
    nearly(se, [0.002532734421, 0.036293201882, 0.043925911043])
    new = pd.DataFrame({"k5": range(4), "k618": 1, "age": 40, "wc": "yes", "hc": "no", "lwg": 1, "inc": 20})
    predicted = summary.predict(new)
    close(predicted.estimate, [0.80083808737, 0.49498611584, 0.19284124571, 0.05503128636])
    close(predicted.interval()[[0, 3]], [[0.70724877422, 0.8700071566], [0.01780383207, 0.1576095869]])
    margins = summary.margins("wc")
    close(margins.estimate, [0.5245725276, 0.6889031467])
    nearly(margins.interval(), [[0.4831699778, 0.5659750774], [0.6203945478, 0.7574117457]])


def test_mroz_spline(r_data):
    spline = "cr(age, knots=[38, 47], lower_bound=30, upper_bound=60)"
    summary = summarised(f"lfp ~ k5 + {spline} + wc + lwg + inc", r_data("Mroz"))
    close([summary.loglik, summary.aic], [-452.8927798, 921.7855597])
    close(summary.terms().statistic, [58.37461985, 28.23452995, 19.07078328, 17.47054167, 21.18997049])
    nearly(np.ravel(picked(summary.marginal_effects(), ["age"])), [-0.01153438083, 0.002961705103])


def test_mroz_squared_by_hand_points_to_a_formula(r_data):
    frame = r_data("Mroz").assign(age2=lambda frame: frame.age**2)
    for summary in (logreg.summary(logreg.fit(frame, "lfp"), frame), summarised("lfp ~ age + age2 + wc * inc", frame)):
        assert np.isnan(picked(summary.marginal_effects(), ["age", "age2"])).all()
        for call in (partial(summary.margins, "age", [30, 40]), partial(logreg.plot.effect, summary, "age2")):
            with pytest.raises(ValueError, match=r"age2 is made from age \* age.*formula"):
                call()
        assert np.isfinite(summary.margins("wc").se).all()


def test_nhanes_tests_a_factor_under_the_design(r_data):
    summary = summarised(
        "HI_CHOL ~ factor(race) + agecat + factor(RIAGENDR)",
        r_data("nhanes"),
        missing="drop",
        sample_weight="WTMEC2YR",
        cluster="SDMVPSU",
        strata="SDMVSTRA",
    )
    terms = summary.terms()
    close([terms.statistic[0], terms.df[0], terms.denominator_df, terms.p[0]], [3.10578711389, 3, 9, 0.08157233434])


def test_grouped_tables(r_data):
    menarche = summarised("cbind(Menarche, Total - Menarche) ~ Age", r_data("menarche"))
    close([menarche.theta, menarche.se], [[-21.226394905, 1.631968348], [0.77068588439, 0.05895317462]])
    checks = menarche.diagnostics()
    close([checks.deviance, np.square(checks.pearson_residuals).sum()], [26.70345164, 21.86985368])
    formula = "cbind(incidence, size - incidence) ~ factor(period)"
    checks = summarised(formula, r_data("cbpp")).diagnostics()
    close([checks.deviance, checks.dispersion], [114.101691441, 2.190151345])
    close(
        summarised(formula, r_data("cbpp"), cluster="herd").se, [0.2927757749, 0.4679387134, 0.5276384951, 0.4129992225]
    )


def test_chile_four_classes(r_data):
    summary = summarised("vote ~ sex + age + education + statusquo", r_data("Chile"), missing="drop")
    terms = summary.terms()
    assert terms.df.tolist() == [3, 3, 6, 3]
    assert_allclose(terms.statistic, [56.07542002, 14.78652255, 53.38905627, 1908.13352563], rtol=1e-5)
    estimate, se = picked(summary.marginal_effects(), ["education=PS", "sex=M", "statusquo"])
    assert_allclose(estimate[1], [0.109563131558, 0.098684394733, -0.256785266056], rtol=1e-5)
    nearly(
        se[[1, 3]], [[0.019895618992, 0.013572749764, 0.004025624992], [0.021079020138, 0.013835855059, 0.002484838536]]
    )
    assert_allclose(summary.margins("education").differences().estimate[:, 0], estimate[:, 0], rtol=1e-9)


def test_endometrial_terms_use_the_larger_models_penalty(shared):
    frame = pd.read_csv(shared / "classic" / "endometrial.csv")
    large = summarised("HG ~ NV + PI + EH", frame, firth=True)
    assert_allclose(large.terms().p, [9.123667547e-03, 3.874822036e-01, 2.506867215e-05], rtol=1e-5)
    assert logreg.compare(summarised("HG ~ 1", frame, firth=True), large).statistic == pytest.approx(43.65581847)


def test_pima_validation(r_data):
    train, test = r_data("Pima.tr"), r_data("Pima.te")
    model = logreg.fit("type ~ .", train)
    found = logreg.validate(model, test)
    figures = found.auc, found.brier, found.calibration_slope, found.calibration_intercept
    close(figures, [0.86588225614, 0.13931059398, 0.95338187735, -0.06460797322])
    close([logreg.validate(model, train).auc, logreg.validate(model, train).brier], [0.8502673797, 0.1474518445])
