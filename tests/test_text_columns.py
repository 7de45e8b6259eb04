"""`datasets.load(as_frame=True)`: the header's names, and columns of text."""

import csv

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from logreg import datasets


@pytest.fixture
def table(people):
    frame = people.drop(columns="y").assign(note=np.resize(['Smith, "Jo"', "O'Neil", "10 High St", "3+"], len(people)))
    frame.loc[4, "race"], frame.loc[6, "age"] = None, np.nan
    return frame[["race", "age", "note", "income", "smoke", "vote"]].round(3)


def assert_same(found, expected):
    assert_frame_equal(*(frame.astype(object).where(frame.notna(), None) for frame in (found, expected)))


@pytest.mark.parametrize(
    "options",
    [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}, {"sep": "|"}, {"quoting": csv.QUOTE_NONNUMERIC}, {"index": True},
     {"quoting": csv.QUOTE_ALL}, {"na_rep": "?"}, {"lineterminator": "\r\n", "encoding": "utf-8-sig"},
     {"index": True, "index_label": False, "quoting": csv.QUOTE_NONNUMERIC}],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize("title", ["", "A survey of voters\n\n", "Voters;;;;;\n"])
def test_a_mixed_table_comes_back_as_it_was_saved(table, tmp_path, options, title):
    path = tmp_path / "table.csv"
    table.rename(index=lambda row: str(row + 1)).to_csv(path, **{"index": False} | options)
    title = title.replace(";", options.get("sep", ","))
    path.write_text(title + path.read_text("utf-8-sig"), "utf-8") if title else None
    X, y = datasets.load(path, as_frame=True)
    assert_same(X, table.drop(columns="vote"))
    assert y.tolist() == table.vote.tolist()
    assert datasets.column_names(path) == list(X)
    assert_same(datasets.load(path, target=None, as_frame=True)[0], table)


@pytest.mark.parametrize("columns", [["race", "age", "note", "vote"], ["race", "note", "vote"], ["age", "vote"]])
@pytest.mark.parametrize("header", [True, False])
def test_a_header_is_told_from_a_row_of_text(table, tmp_path, columns, header):
    table[columns].to_csv(tmp_path / "table.csv", index=False, header=header)
    X, y = datasets.load(tmp_path / "table.csv", as_frame=True)
    assert list(X) == (columns[:-1] if header else [f"x{at}" for at in range(1, len(columns))])
    assert y.tolist() == table.vote.tolist()


@pytest.mark.parametrize("target", [-1, "vote"])
def test_without_the_flag_the_refusal_names_it(table, tmp_path, target):
    table.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(ValueError, match=r"'race'.*as_frame=True"):
        datasets.load(tmp_path / "table.csv", target=target)


def test_text_may_start_far_down(tmp_path):
    frame = pd.DataFrame({"code": ["401"] * 9000 + ["V45", "428"] * 1000, "x": 0.5, "y": np.arange(11_000) % 2})
    frame.to_csv(tmp_path / "table.csv", index=False)
    assert_same(datasets.load(tmp_path / "table.csv", as_frame=True)[0], frame[["code", "x"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,g,y\n" + "1,u,0\n2,v,1\n" * 20 + "1O,u,1\n", r"line 42, column 1 \('a'\): '1O' is not a number"),
        ("looks,smells,eats\ncap,odor,y\n" + "flat,foul,p\nbell,none,e\n" * 9, "line 2.*header or a row"),
        ("g,y\n#ad,1\nnone,0\nnone,1\n", "line 2.*comment or a row"),
        ("a,a,y\n1,u,0\n2,v,1\n", "'a' twice"),
        ('a,y,g\n1,0,u\n2,1,"two\n3,0,v\n', "open quote"),
        ("a,g,y\n1,u,0\n2,v,w,1\n3,u,1\n", "line 3"),
    ],
)
def test_a_slip_is_not_taken_for_text(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        datasets.load(tmp_path / "table.csv", target="y", as_frame=True)


def test_a_table_of_words_with_a_padded_title_and_numbers_in_its_text(tmp_path):
    (tmp_path / "table.csv").write_text("Fungi,,\n,,\ncap,odor,y\n" + "flat 2 cm,foul,p\nbell,none,e\n" * 15)
    X, y = datasets.load(tmp_path / "table.csv", as_frame=True)
    assert (list(X), X.cap[0], len(y)) == (["cap", "odor"], "flat 2 cm", 30)


@pytest.mark.parametrize(
    "columns",
    [
        {"age": ["18 to 24", "25 to 34"]},
        {"dose": ["5 mg", "10 mg"], "arm": ["arm 1", "arm 2"]},
        {"x": [0.5, 1.5], "tags": ["a;1;b", "1;3"]},
        {"site": ["Site # 1", "Site #b"], "x": [1, 2]},
        {"smoker": ["smoker", "non"], "x": [1, 2]},
        {"id": [2**60, 2**60 + 1]},
        {"children": ["0", "1", "2"] * 13 + ["3+"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("label_first", [False, True])
def test_text_that_looks_like_something_else(tmp_path, columns, label_first):
    frame = pd.DataFrame({name: np.resize(np.array(cells, object), 120) for name, cells in columns.items()})
    frame.insert(0 if label_first else len(columns), "y", np.arange(120) // 2 % 2)
    frame.to_csv(tmp_path / "table.csv", index=False)
    assert_same(datasets.load(tmp_path / "table.csv", target=None, as_frame=True)[0], frame)
