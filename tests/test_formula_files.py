"""A saved formula model holds no code, and a file that tries to is refused before anything is run."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import logreg

FORMULA = (
    "I(vote != 'a') ~ cr(age, df=3) * C(race, reference='white') + bs(np.log(income), df=4) + poly(site, 2)"
    " + I((age > limit) & (race in ['black', 'other'])) + scale(income):smoke + offset(0.01 * age)"
)


@pytest.fixture
def saved(people, tmp_path):
    limit = 50  # noqa: F841
    model, path = logreg.fit(FORMULA, people, missing="impute"), tmp_path / "model.json"
    model.save(path)
    return model, path


def test_a_loaded_model_is_the_same_to_the_bit(people, saved):
    model, path = saved
    loaded, new = logreg.load(path), people.assign(age=people.age * 1.5)
    assert loaded.names == model.names
    assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert str(logreg.summary(loaded, people).terms()) == str(logreg.summary(model, people).terms())
    loaded.save(path.with_name("again.json"))
    assert path.with_name("again.json").read_text() == path.read_text()


def test_events_in_trials_are_remembered(people, tmp_path):
    frame = people.assign(n=people.site + 1)
    logreg.fit("cbind(y, n - y) ~ age", frame).save(tmp_path / "model.json")
    assert logreg.summary(logreg.load(tmp_path / "model.json"), frame).n_rows == frame.n.sum()


def test_loading_and_predicting_need_no_formulaic(saved):
    script = (
        "import sys; sys.modules['formulaic'] = None; import logreg, polars as pl;"
        "row = pl.DataFrame(dict(age=[30.0], race=['white'], income=[9.0], site=[1], smoke=[0]));"
        "print(logreg.load(sys.argv[1]).predict_proba(row).shape)"
    )
    done = subprocess.run([sys.executable, "-c", script, saved[1]], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "(1, 2)"


@pytest.mark.parametrize("formula", ["y ~ halved(age)", "y ~ age.clip(30, 60)", "y ~ smoke + offset(halved(site))"])
def test_a_model_with_the_users_code_says_why_it_cannot_be_saved(people, tmp_path, formula):
    def halved(x):
        return x / 2

    model = logreg.fit(formula, people)
    assert model.predict(people).shape == (len(people),)
    with pytest.raises(ValueError, match=r"your own code, in (halved|age\.clip)"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_the_users_function_wins_over_a_transform_of_its_name(people, tmp_path):
    def log(x):
        return np.log10(x)

    model = logreg.fit("y ~ log(age)", people)
    assert model.coef[0] == pytest.approx(logreg.fit("y ~ log10(age)", people).coef[0])
    with pytest.raises(ValueError, match="your own code"):
        model.save(tmp_path / "model.json")


@pytest.mark.parametrize("place", ["np.log(income)", "0.01 * age", "limit", "'white'"])
@pytest.mark.parametrize(
    "code",
    ["open('marker', 'w').close()", "np.save('marker', income)", "income.tofile('marker')", "(lambda: age)()",
     "[age for _ in open('marker', 'w')]", "age.__class__", "eval('1')", "f'{age}'", "(z := age)", "age[0]"],
)  # fmt: skip
def test_code_in_a_file_is_refused_and_not_run(saved, monkeypatch, place, code):
    _, path = saved
    monkeypatch.chdir(path.parent)
    assert place in path.read_text()
    path.write_text(path.read_text().replace(place, code).replace(f'"{code}": 50', '"limit": 50'))
    with pytest.raises(ValueError, match="is damaged"):
        logreg.load(path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "damage",
    [
        lambda formula: formula.update(terms=[[99]]),
        lambda formula: formula.update(terms=formula["terms"][:-1]),
        lambda formula: formula.update(terms=[*formula["terms"], formula["terms"][0]]),
        lambda formula: formula.update(factors=[1]),
        lambda formula: formula.update(bases={}),
        lambda formula: formula.update(constants={"limit": {"a": 1}}),
        lambda formula: formula.update(computed={"y": ["other"]}),
        lambda formula: formula["factors"].__setitem__(0, "I(" + "-" * 100_000 + "age)"),
        lambda formula: formula["bases"]["scale(income)"].update(breaks=[1, 0]),
        lambda formula: formula["bases"]["scale(income)"].update(coefficients=[[[1, 2]]]),
        lambda formula: formula["bases"]["poly(site, 2)"].update(coefficients=[[[None, 1]]]),
        lambda formula: formula.pop("takes_all"),
    ],
)
def test_a_damaged_formula_is_refused(saved, damage):
    _, path = saved
    document = json.loads(path.read_text())
    damage(document["formula"])
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="is damaged"):
        logreg.load(path)
