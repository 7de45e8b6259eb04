"""The manual's code runs, its links resolve, and its reference matches the package."""

import dataclasses
import doctest
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import logreg
from logreg import _limits, datasets

matplotlib.use("Agg")

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = ROOT / "docs" / "reference.md"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LIMIT_ROWS = {
    "Classes": "CLASSES",
    "Levels in one column, or cells in one interaction": "LEVELS",
    "Factors in one interaction": "FACTORS",
    "Rows in one group of `conditional_on`": "GROUP_ROWS",
    "Coefficients": "COEFFICIENTS",
    "Coefficients without a penalty under `Newton`, with Firth's method, or with standard errors": (
        "HESSIAN_COEFFICIENTS"
    ),
    "Bytes in a model file": "MODEL_FILE_BYTES",
    "Coefficients written by `to_sql`; with K classes, K times their number": "SQL_COEFFICIENTS",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def section(heading):
    return read(REFERENCE).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def names_in_code(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@each_page
@pytest.mark.usefixtures("scratch")
def test_code_blocks_run(page, capsys):
    """A text block straight after a Python block is what that block prints."""
    text, namespace = read(page), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        if block[1] == "python":
            # Padded, so that a traceback gives the line in the page.
            source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
            exec(compile(source, str(page), "exec"), namespace)
            printed, following = capsys.readouterr().out, FENCE.match(text, block.end() + 2)
            if following and following[1] == "text":
                assert printed == following[2]


@pytest.mark.usefixtures("scratch")
def test_docstring_examples_run():
    names = [module.name for module in pkgutil.walk_packages(logreg.__path__, "logreg.")]
    modules = [module for module in map(import_module, names) if ">>>" in inspect.getsource(module)]
    results = [doctest.testmod(module, verbose=False) for module in modules]
    assert results
    assert all(result.attempted and not result.failed for result in results)


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page_and_example():
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    assert not [file for file in files if f"({file.relative_to(ROOT).as_posix()})" not in read(ROOT / "README.md")]


@each_page
def test_no_page_installs_the_unrelated_package_of_the_same_name(page):
    assert not re.search(r"""(install|add) (-\S+ )*["']?logreg\b(?!\S* ?@)""", read(page))


def test_the_reference_has_every_public_name():
    assert set(logreg.__all__) <= names_in_code(read(REFERENCE))


@pytest.mark.parametrize("name", ["fit", "summary", "path", "fit_cv"])
def test_the_reference_has_every_argument(name):
    arguments = section(name).split("| Argument |")[1].split("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]+)\|", arguments, re.MULTILINE))
    assert names_in_code(first_cells) == set(inspect.signature(getattr(logreg, name)).parameters)


@pytest.mark.parametrize("name", ["Newton", "BatchGD", "SinglePassSGD", "DecayingSGD"])
def test_the_reference_has_the_optimizers_defaults(name):
    settings = ", ".join(f"{field.name}={field.default}" for field in dataclasses.fields(getattr(logreg, name)))
    assert f"`{name}({settings})`" in section("Optimizers")


def test_the_reference_has_every_member_of_the_results():
    X, y = datasets.load(datasets.sample_path())
    validated, model = logreg.fit_cv(X, y, folds=2, n_strengths=2), logreg.fit(X, y)
    results = {"Model": model, "summary": logreg.summary(model, X, y), "path": validated.path, "fit_cv": validated}
    for heading, result in results.items():
        assert {name for name in dir(result) if not name.startswith("_")} <= names_in_code(section(heading))


def test_the_limits_table_agrees_with_the_code():
    rows = re.findall(r"^\| (.+) \| ([\d,]+) \|$", section("Limits"), re.MULTILINE)
    documented = {LIMIT_ROWS[what]: int(value.replace(",", "")) for what, value in rows}
    assert documented == {name: value for name, value in vars(_limits).items() if name.isupper()}
    assert f"{_limits.HESSIAN_COEFFICIENTS:,} coefficients" in read(ROOT / "README.md")
