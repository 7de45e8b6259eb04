"""From a messy frame to a saved model, one scored record and SQL, on made-up loans. Needs pandas."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import logreg

random, n = np.random.default_rng(0), 5000
loans = pd.DataFrame(
    {
        "income": random.lognormal(3.8, 0.5, n).round(1),
        "debt_ratio": random.beta(2, 5, n).round(2),
        "grade": random.choice(["A", "B", "C"], n),
        "state": random.choice(["CA", "NY", "TX", "VT", "WY"], n, p=[0.4, 0.3, 0.296, 0.002, 0.002]),
    }
)
# Those who state no income default more often.
unstated = random.random(n) < 0.08
risk = 3 * loans.debt_ratio - 0.02 * loans.income + 0.7 * (loans.grade == "C") + unstated - 1.5
loans = loans.assign(income=loans.income.mask(unstated), bad=risk + random.logistic(size=n) > 0)

search = logreg.fit_cv(
    loans,
    "bad",
    missing="indicator",
    min_count=30,
    bounds={"income": (None, 0), "debt_ratio": (0, None)},
    standardize=True,
    scoring="auc",
    n_strengths=20,
)
print(search)
for name, value in zip(search.model.names, search.model.theta, strict=True):
    print(f"  {name:18}{value:8.3f}")

Path("output").mkdir(exist_ok=True)
search.model.save("output/loans.json")

# In production. This applicant has no income, a new grade and a new state.
model = logreg.load("output/loans.json")
applicant = {"income": None, "debt_ratio": 0.4, "grade": "D", "state": "PR"}
in_python = model.predict_proba(applicant, unseen="average")[0, 1]

sql = model.to_sql(unseen="average")
Path("output/loans.sql").write_text(sql, encoding="utf-8")
row = "SELECT :income AS income, :debt_ratio AS debt_ratio, :grade AS grade, :state AS state"
with closing(sqlite3.connect(":memory:")) as database:
    (in_sql,) = database.execute(f"SELECT {sql} FROM ({row})", applicant).fetchone()
print(f"Probability of default: {in_python:.6f} in Python, {in_sql:.6f} in SQLite (see output/loans.sql)")
