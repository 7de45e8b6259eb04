"""Every example runs as a script, from an empty folder, and gives the known results."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import logreg

matplotlib.use("Agg")

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the script's variables and what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__"), capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    yield run
    pyplot.close("all")


def pictures(folder="output"):
    return {path.stem for path in Path(folder).glob("*.png") if pyplot.imread(path).std() > 0}


def share_right(printed):
    right, total = re.search(r"(\d+) of (\d+) held-out", printed).groups()
    return int(right) / int(total)


def test_every_example_is_run_here():
    source = Path(__file__).read_text(encoding="utf-8")
    assert [path.name for path in EXAMPLES.glob("*.py") if f'run("{path.name}"' not in source] == []


def test_quickstart_needs_no_extras():
    hidden = ["matplotlib", "sklearn", "pandas", "polars", "dask", "statsmodels"]
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({hidden})); runpy.run_path(sys.argv.pop())"
    command = [sys.executable, "-W", "error", "-c", script, EXAMPLES / "quickstart.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    X, y = logreg.datasets.load(logreg.datasets.sample_path())
    assert "90 of 100 rows right" in printed
    assert f"Log-likelihood {sm.Logit(y, sm.add_constant(X)).fit(disp=0).llf:.7g}" in printed


def test_quickstart_on_a_file(run, shared):
    assert "95 of 100 rows right" in run("quickstart.py", shared / "harrington" / "testSet.txt")[1]


def test_compare_optimizers(run):
    models = run("compare_optimizers.py", "--output", "some/where")[0]["models"]
    assert sorted(models, key=lambda name: models[name].cost) == ["Newton", "DecayingSGD", "BatchGD", "SinglePassSGD"]
    assert pictures("some/where") == {"boundary", "cost", "coefficients"}


def test_compare_optimizers_prints_the_published_runs(run, shared):
    printed = run("compare_optimizers.py", shared / "harrington" / "testSet.txt")[1]
    assert "[14.752147, 1.253583, -2.002673]" in printed
    assert "[4.124143, 0.480073, -0.616848]" in printed
    assert "[2.386048, 0.952189, -0.729783]" in printed


def test_online(run):
    found = run("online.py")[0]
    X, y = found["X"], found["y"]
    assert logreg.cost(found["model"].theta, X, y) < 1.01 * logreg.fit(X, y).cost


def test_titanic(run, shared):
    found, printed = run("titanic.py", shared / "titanic")
    assert "textbook: 319 of 418 right\nframe: 320 of 418 right" in printed
    theta = [1.19938484, -0.86201379, 2.61041504, -0.02814962, -0.30170003, -0.08252213, 0.00463138, 0.24528781]
    assert_allclose(np.loadtxt("output/titanic_theta.txt"), theta, atol=1e-8)
    result = pd.read_csv("output/result.csv")
    assert (result == pd.read_csv(shared / "titanic" / "test_labels.csv")).sum().tolist() == [418, 320]
    assert_array_equal(logreg.load("output/titanic.json").predict(found["test"]), result["Survived"])
    assert pictures() == {"titanic_cost"}


def test_titanic_without_test_labels(run):
    random, n = np.random.default_rng(0), 300
    made_up = pd.DataFrame(random.integers(1, 4, (n, 5)), columns=["Pclass", "Age", "SibSp", "Parch", "Fare"])
    made_up = made_up.assign(PassengerId=range(n), Sex=["female", "male"] * 150, Embarked=[*"SCQ"] * 100)
    made_up.assign(Survived=(made_up["Sex"] == "female") ^ (random.random(n) < 0.1)).to_csv("train.csv")
    made_up[:4].assign(Fare=np.nan).to_csv("test.csv")
    assert "right" not in run("titanic.py", ".")[1]
    assert Path("output/result.csv").read_text() == "PassengerId,Survived\n0,True\n1,False\n2,True\n3,False\n"


def test_sparse_text(run):
    printed = run("sparse_text.py")[1]
    assert set(printed.split()[-5:]) == {"cash", "claim", "free", "prize", "win"}
    assert share_right(printed) > 0.9


def test_sparse_text_on_real_messages(run, shared):
    assert "1089 of 1115" in run("sparse_text.py", shared / "uci" / "SMSSpamCollection")[1]


def test_inference(run):
    found, printed = run("inference.py")
    design = sm.add_constant(pd.get_dummies(found["patients"], drop_first=True).astype(float))
    expected = sm.Logit(found["outcome"] == "relapse", design).fit(disp=0)
    assert_allclose([found["summary"].theta, found["summary"].se], [expected.params, expected.bse], rtol=1e-6)
    assert "dose=high" in printed
    assert pictures() == {"odds_ratios"}


def test_analysis(run):
    found, printed = run("analysis.py")
    terms = "cr(age, knots=[45, 65], constraints='center') + weight + smoker * dose"
    expected = sm.Logit.from_formula(f"I(1 * relapse) ~ {terms}", found["trial"]).fit(disp=0)
    assert found["summary"].loglik == pytest.approx(expected.llf)
    assert "smoker:dose" in printed
    assert pictures() == {"forest", "effect", "calibration"}


def test_families(run):
    found, printed = run("families.py")
    assert_allclose([found["ordinal"].theta[1], found["within"].coef[0]], [0.4, -0.5], atol=0.15)
    assert found["pooled"].coef[0] > 0
    assert "at bound" in printed


def test_quickstart_shows_a_headers_names_and_reads_text(run, people):
    people.assign(age=people.age.mask(people.index == 3)).to_csv("people.csv", index=False)
    _, printed = run("quickstart.py", "people.csv", "--target", "y", "--drop", "vote")
    assert "race=white" in printed
    assert "1 dropped" in printed


def test_select_features(run):
    found, printed = run("select_features.py")
    assert 3 <= np.count_nonzero(found["model"].coef) <= 15
    assert share_right(printed) > 0.94
    assert pictures() == {"path", "cv"}


def test_parquet(run):
    found, printed = run("parquet.py")
    assert (abs(found["model"].theta - [-1.0, -2e-5, 0.5]) < [0.08, 2e-6, 0.06]).all()
    assert f"Mean predicted probability: {pd.read_parquet('output/loans')['defaulted'].mean():.4f}" in printed
    assert run("parquet.py", "output/loans", "--target", "defaulted")[1] == printed


def test_deploy(run):
    found, _ = run("deploy.py")
    theta = dict(zip(found["model"].names, found["model"].theta, strict=True))
    assert theta["income"] < 0 < min(theta["debt_ratio"], theta["income=(missing)"])
    assert found["in_sql"] == pytest.approx(found["in_python"])
