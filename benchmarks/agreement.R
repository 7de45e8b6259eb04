# R's side of agreement.py. Reads its CSV, and prints a line for each check: the name, a tab, and the figures.
suppressMessages({
  for (name in c("splines", "sandwich", "survey", "logistf", "marginaleffects", "glmnet", "nnet", "survival")) {
    library(name, character.only = TRUE)
  }
  for (name in c("car", "MASS", "rms", "performance")) loadNamespace(name)
})
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
new <- transform(head(d, 20), x = 2 * x)
put <- function(name, ...) cat(name, "\t", paste(sprintf("%.17g", unlist(list(...))), collapse = " "), "\n", sep = "")
se <- function(v) sqrt(diag(v))
table_of <- function(m) coef(summary(m))[, 1:2]
limits <- c("estimate", "std.error", "conf.low", "conf.high")

# glm takes its covariance from the step before the last, so start again from the optimum.
logit <- function(formula, ...) {
  call <- match.call()
  call[[1]] <- quote(glm)
  call[c("formula", "family", "data")] <- list(formula, quote(binomial), quote(d))
  call$start <- coef(eval(call))
  call$control <- glm.control(1e-14)
  eval(call)
}
m <- logit(y ~ x + z + g + b)
crossed <- logit(y ~ x + z + g * b)

put("fit", table_of(m))
put("factor", table_of(logit(y ~ factor(k))))
put("reference", table_of(logit(y ~ relevel(g, "b"))))
put("interaction", table_of(crossed))
put("I", table_of(logit(y ~ x + I(x^2))))
put("poly", table_of(logit(y ~ poly(x, 3))))
put("bs", table_of(logit(y ~ bs(x, df = 5))))
put("cr", predict(logit(y ~ ns(x, df = 3)), new, type = "response"))
put("cr, knots", predict(logit(y ~ ns(age, knots = c(30, 45))), new, type = "response"))
put("~ cr, tied values", fitted(logit(y ~ ns(age, df = 3))))
put("~ cr, coefficients", coef(logit(y ~ ns(x, df = 3))))
put("offset", table_of(logit(y ~ x + offset(log(t)))))
put("no intercept", table_of(logit(y ~ 0 + g + x)))
grouped <- logit(cbind(e, f) ~ x)
put("cbind", table_of(grouped))
put("cbind, log-likelihood", logLik(grouped) - sum(lchoose(d$e + d$f, d$e)))
put("~ cbind, AIC", AIC(grouped))
counted <- logit(y ~ x, weights = n)
put("counts", table_of(counted))
put("~ counts, HC0", se(vcovHC(counted, type = "HC0")))
put("~ counts, BIC", BIC(counted))
many <- multinom(k ~ x + g, d, reltol = 1e-15, maxit = 1000, Hess = TRUE, trace = FALSE)
put("many classes", t(coef(many)), se(vcov(many)))

for (rows in c(nrow(d), 40)) {
  firth <- logistf(y ~ x + z + b, head(d, rows), control = logistf.control(xconv = 1e-10, gconv = 1e-10),
                   plcontrol = logistpl.control(xconv = 1e-10, lconv = 1e-10))
  put(paste("Firth,", rows, "rows"), coef(firth), firth$prob, confint(firth))
  put(paste("~ Firth's errors,", rows, "rows"), se(vcov(firth)))
}

ordered <- MASS::polr(factor(k) ~ x + z + b, d, Hess = TRUE, control = list(reltol = 1e-15, maxit = 1000))
put("ordinal", coef(ordered), ordered$zeta)
put("ordinal, errors", se(vcov(ordered)))
ordered <- rms::lrm(k ~ x + z + b, d, eps = 1e-12)
put("lrm", coef(ordered), se(vcov(ordered)))
matched <- clogit(y ~ x + z + b + strata(c1), d)
put("conditional", coef(matched), se(vcov(matched)))

put("summary", coef(summary(m)), logLik(m), AIC(m), BIC(m))
put("~ glm's default stop", se(vcov(glm(y ~ x + z + g + b, binomial, d))))
put("Wald limits", confint.default(m))
put("profile limits", suppressMessages(confint(m)))
put("terms", car::Anova(crossed))
put("terms, Wald", car::Anova(crossed, test.statistic = "Wald")[c(2, 1, 3)])
put("terms, Wald, additive", car::Anova(m, test.statistic = "Wald")[c(2, 1, 3)])
put("compare", anova(m, crossed)[2, c("Deviance", "Df", "Pr(>Chi)")])
put("contrast", hypotheses(m, "x - z = 0")[limits])

for (type in c("HC0", "HC1", "HC3")) put(type, se(vcovHC(m, type = type)))
put("cluster", se(vcovCL(m, cluster = ~c1, type = "HC1")))
put("~ vcovCL's default", se(vcovCL(m, cluster = ~c1)))
put("two-way cluster", se(vcovCL(m, cluster = ~ c1 + c2, type = "HC1")))
design <- svydesign(~c1, strata = ~h, weights = ~w, nest = TRUE, data = d)
surveyed <- svyglm(y ~ x + z + g + b, design, family = quasibinomial, epsilon = 1e-14)
put("survey", coef(summary(surveyed)), confint(surveyed))
put("survey, terms", regTermTest(surveyed, ~g)[c("Ftest", "df", "ddf", "p")])

put("predict", predictions(crossed, newdata = new)[limits[-2]])
put("predict, errors", predict(crossed, new, type = "response", se.fit = TRUE)$se.fit)
put("margins", avg_predictions(crossed, variables = "g", type = "response")[limits])
put("margins, at", avg_predictions(crossed, variables = list(x = c(-1, 1)), type = "response")[limits])
put("differences", avg_comparisons(crossed, variables = "g")[limits])
put("ratios", avg_comparisons(crossed, variables = "g", comparison = "lnratioavg", transform = exp)[limits[-2]])
put("~ ratioavg's limits", avg_comparisons(crossed, variables = "g", comparison = "ratioavg")[limits[3:4]])
by_variable <- function(table) table[order(match(table$term, c("x", "z", "g", "b"))), limits]
put("marginal effects", by_variable(avg_slopes(crossed)))

put("residuals", residuals(m), residuals(m, "pearson"))
put("leverage", hatvalues(m))
put("Cook's distance", cooks.distance(m))
put("vif", car::vif(m)[, "GVIF"])
put("Hosmer-Lemeshow", performance::performance_hosmer(m)[c("chisq", "df", "p.value")])
put("Hosmer-Lemeshow, uneven", performance::performance_hosmer(update(m, data = head(d, 595)))$chisq)
held <- tail(d, 300)
p <- predict(glm(y ~ x + z + g + b, binomial, head(d, 300), epsilon = 1e-14), held, type = "response")
checked <- rms::val.prob(p, held$y, pl = FALSE)
put("validate", checked[c("C (ROC)", "Brier", "Slope")])
put("calibration intercept", coef(glm(y ~ offset(qlogis(p)), binomial, held, epsilon = 1e-14)))
put("~ val.prob's intercept", checked["Intercept"])

X <- as.matrix(d[c("x", "z", "age", "b")])
net <- function(r, s = 8, ...) {
  as.matrix(coef(glmnet(X, d$y, "binomial", alpha = r, lambda = s / nrow(X), control = list(thresh = 1e-20), ...)))
}
for (r in c(0, 0.5, 1)) put(paste("penalty, r =", r), net(r, standardize = FALSE))
put("standardize", net(0.5))
factors <- c(0, 1, 2, 3)
put("penalty_factor", net(0.5, s = 8 * mean(factors), penalty.factor = factors, standardize = FALSE))
put("penalty, weights", net(0.5, s = 8 / mean(d$n), weights = d$n, standardize = FALSE))
put("bounds", net(1, lower.limits = 0, upper.limits = 0.5, standardize = FALSE))
strengths <- c(30, 10, 3, 1)
put("path", net(1, s = strengths, standardize = FALSE))
cv <- cv.glmnet(X, d$y, family = "binomial", lambda = strengths / nrow(X), foldid = d$fold + 1, standardize = FALSE,
                control = list(thresh = 1e-20))
put("fit_cv", cv$cvm / 2, cv$cvsd / 2, nrow(X) * c(cv$lambda.min, cv$lambda.1se))
