"""Ordered classes, matched sets and a bounded coefficient, on made-up data. Needs formulaic and pandas."""

import numpy as np
import pandas as pd

import logreg

random, n = np.random.default_rng(0), 2000

# Each year raises the log-odds of a better grade by 0.4, and oak does nothing.
grades = ["poor", "fair", "good", "fine"]
wines = pd.DataFrame({"years": random.uniform(0, 10, n), "oak": random.choice(["no", "yes"], n)})
wines["grade"] = np.take(grades, np.digitize(0.4 * wines.years + random.logistic(size=n), [1, 2, 4]))
ordinal = logreg.summary(logreg.fit("grade ~ years + oak", wines, ordinal=True, classes=grades), wines)
print(ordinal, ordinal.margins("years", at=[2, 8]), sep="\n\n")

# The dose lowers the log-odds of sickness by 0.5, but frail people take more of it.
person = np.repeat(np.arange(n // 4), 4)
frailty = random.normal(size=n // 4)[person]
visits = pd.DataFrame({"person": person, "dose": frailty + random.normal(size=n)})
visits["sick"] = 2 * frailty - 0.5 * visits.dose + random.logistic(size=n) > 0
pooled = logreg.fit("sick ~ dose", visits)
within = logreg.fit("sick ~ dose", visits, conditional_on="person")
print(f"\nAcross people the dose seems to harm: {pooled.coef[0]:+.2f}. Within each person:\n")
print(logreg.summary(within, visits))

# A bound holds a coefficient to the sign that you know it has, but cannot remove confounding.
bounded = logreg.fit("sick ~ dose", visits, bounds={"dose": (None, 0)})
print("", logreg.summary(bounded, visits), sep="\n")
