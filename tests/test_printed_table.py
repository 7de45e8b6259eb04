"""The printed table, and what it must not let a reader misread."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import multiclass_data, table_t

import logreg
from logreg import fit, summary

x, y = table_t()
FRAME = pd.DataFrame({"g": np.where(x, "b", "a"), "age": np.cos(np.arange(80)), "y": np.where(y, "ill", "well")})
GAPS = FRAME.assign(age=FRAME.age.mask(FRAME.index < 3), g=FRAME.g.mask(FRAME.index == 79))


def printed_rows(table):
    titles, *rows = (re.split(r"\s{2,}", line) for line in str(table).split("\n\n")[1].splitlines())
    return {row[0]: list(zip(titles, row, strict=False)) for row in rows}


def test_each_estimate_stands_beside_its_own_limits():
    titles, cells = zip(*printed_rows(summary(fit(x, y), x, y))["x1"], strict=True)
    assert titles[1:4] + titles[-3:] == ("coef", "lower 95%", "upper 95%", "odds ratio", "OR lower 95%", "OR upper 95%")
    expected = [np.log(4.5), 0.548909, 2.459246]
    assert_allclose(np.array(cells[1:4] + cells[-3:], float), [*expected, *np.exp(expected)], rtol=1e-5)


def test_the_heading_says_what_was_fitted():
    dropped = str(summary(fit(GAPS, "y", missing="drop", event="ill"), GAPS)).splitlines()
    assert dropped[:4] == [
        "Logistic regression of y: the event is 'ill', against 'well'",
        "76 rows, 31 events; 4 dropped for missing values",
        "Reference levels: g=a",
        "Standard errors: from the likelihood",
    ]
    filled = str(summary(fit(GAPS, "y", missing="impute"), GAPS))
    assert f"Missing values filled: 1 in g with 'a', 3 in age with {GAPS.age.median():.6g}\n" in filled
    assert "80 rows, 34 events\n" in str(summary(fit(x, y, class_weight="balanced"), x, y))
    grouped = [0, 1, 2], [0.25, 0.6, 1]
    trials = summary(fit(*grouped, sample_weight=[40, 40, 0]), *grouped, sample_weight=[40, 40, 0])
    assert "2 rows for 80 trials (the weights are counts), 34 events; 1 more of weight 0" in str(trials)


def test_a_frame_names_the_event_or_the_reference_class():
    table = summary(fit(FRAME, "y", event="ill"), FRAME)
    assert {*table.to_frame().event, *table.marginal_effects().to_frame().event} == {"ill"}
    X, labels = multiclass_data()
    frame = summary(fit(X, labels), X, labels).to_frame()
    assert (set(frame["class"]), set(frame.against)) == ({"1", "2"}, {"0"})


def test_no_p_prints_as_0():
    rows = {"X": [0, 1], "y": [0.25, 0.6], "sample_weight": [4e6, 4e6]}
    table = summary(fit(**rows), **rows)
    assert dict(printed_rows(table)["x1"])["p"] == dict(printed_rows(table.marginal_effects())["x1"])["p"] == "<1e-300"
    assert "p <1e-300" in str(table)
    assert "&lt;1e-300" in table._repr_html_()


def test_a_separated_coefficient_shows_no_odds_ratio():
    rows = [0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1]
    with pytest.warns(logreg.SeparationWarning):
        table = summary(fit(*rows), *rows)
    assert dict(printed_rows(table)["x1"])["odds ratio"] == "NaN"
    assert np.isnan([table.odds_ratios[1], table.to_frame()["odds ratio"][1]]).all()


def test_all_of_the_librarys_own_text_is_ascii():
    """So that it survives a pipe on Windows. The patterns that read users' text are not printed."""
    found = []
    for path in Path(logreg.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        found += [text for text in texts if isinstance(text, str) and not text.isascii()]
    assert [text for text in found if re.search(r"\w\w \w", text)] == []
    assert found
