"""Saving and loading models."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, multiclass_data, table_t
from saved_kinds import KINDS, behaviour
from scipy import sparse

from logreg import ConvergenceWarning, Model, SeparationWarning, SinglePassSGD, fit, load, summary

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = FIXTURES / "format-1" / "online-imputed.json"
X, Y = binary_data()
FRAME = pd.DataFrame({"größe": X[:, 0], "port": list("CQSS") * 50, "alone": X[:, 1] > 0})
NEW = pd.DataFrame({"größe": [1.5, None], "port": ["Q", None], "alone": [True, False]})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.json"


@pytest.fixture(params=["json", "pickle"])
def reloaded(request, path):
    def through_json(model):
        model.save(path)
        return load(path)

    return through_json if request.param == "json" else lambda model: pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        *((X, Y.astype(dtype)) for dtype in (bool, np.uint8, np.float32)),
        (sparse.csr_array(X), Y * 2 - 1),
        (FRAME.mask(X > 1.5), np.array(["nein", "sí"])[Y]),
        (pd.DataFrame({7: pd.Categorical(np.arange(200) % 3), 8: pd.cut(X[:, 0], 3)}), Y),
        (X, Y / 2),
        multiclass_data(),
    ],
)
def test_a_model_comes_back_to_the_bit(reloaded, x, y):
    model = fit(x, y, missing="impute")
    back = reloaded(model)
    assert (back.names, back.cost, back.status, repr(back)) == (model.names, model.cost, model.status, repr(model))
    assert_array_equal(back.predict_proba(x), model.predict_proba(x))
    assert_array_equal(back.predict(x), model.predict(x), strict=True)


@given(arrays(float, st.sampled_from([(1,), (5,), (3, 2)]), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_any_theta_survives(path, theta):
    Model.from_theta(theta).save(path)
    assert load(path).theta.tobytes() == theta.tobytes()


@pytest.mark.parametrize("alpha", [None, 0.1])
def test_online_learning_resumes_to_the_bit(reloaded, alpha):
    options = {"optimizer": SinglePassSGD(alpha), "l2": 1, "class_weight": "balanced"}
    first = fit(FRAME[:120], Y[:120], **options)
    assert_array_equal(*(fit(FRAME[120:], Y[120:], start=start, **options).theta for start in (first, reloaded(first))))


def test_the_length_of_a_pass_is_kept(reloaded):
    assert reloaded(fit(X, Y, optimizer=SinglePassSGD())).history.steps_per_pass == len(X)
    assert reloaded(fit(X, Y)).history.steps_per_pass == load(FORMAT_1).history.steps_per_pass == 1


@pytest.mark.parametrize("steps", [0, -1, 1.5, True, None, 10**400], ids=lambda steps: str(steps)[:5])
def test_an_impossible_length_of_a_pass_is_refused(path, steps):
    fit(X, Y).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"steps_per_pass": steps}))
    with pytest.raises(ValueError, match=r"damaged.*steps_per_pass"):
        load(path)


def test_separation_and_the_need_for_an_offset_are_kept(reloaded):
    with pytest.warns(SeparationWarning):
        model = reloaded(fit([0, 0, 1, 1], [0, 1, 1, 1], offset=0.5))
    assert (model.status, dict(model.separated)) == ("separated", {"x1": 1})
    with pytest.raises(ValueError, match="offset"):
        model.predict([0])


def test_the_size_does_not_grow_with_the_rows(path):
    sizes = []
    for copies in (1, 100):
        model = fit(*(np.tile(column, copies) for column in table_t()))
        model.save(path)
        sizes.append(np.array([path.stat().st_size, len(pickle.dumps(model))]))
    assert (sizes[1] < sizes[0] + 100).all()


def test_a_pickle_that_has_the_fit_record_in_the_model_module_still_opens():
    model = fit(X, Y)
    now = pickle.dumps(model, protocol=0)
    older = now.replace(b"logreg._record\nFitRecord", b"logreg._model\nFitRecord")
    assert older != now
    assert str(summary(pickle.loads(older), X, Y)) == str(summary(model, X, Y))


def test_format_1_still_opens():
    model = load(FORMAT_1)
    assert model.names == ("intercept", "größe", "port=Q", "port=S", "alone=True")
    assert model.classes.tolist() == ["no", "yes"]
    assert_allclose(model.predict_proba(NEW)[:, 1], [0.06100275368726804, 0.3713983846563668], rtol=1e-13)
    resumed = fit(NEW, ["no", "yes"], optimizer=SinglePassSGD(), start=model)
    assert 0 < np.abs(resumed.theta - model.theta).max() < 0.1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("resaved", [False, True])
def test_every_kind_of_format_1_model_behaves_as_it_did(path, kind, resaved):
    model = load(FIXTURES / "format-1" / f"{kind}.json")
    if resaved:
        model.save(path)
        model = load(path)
    found, expected = behaviour(kind, model), json.loads((FIXTURES / "format-1" / "expected.json").read_text())[kind]
    assert found.keys() == expected.keys()
    for key in found:
        if key in ("probabilities", "continued", "se", "loglik"):
            assert_allclose(found[key], expected[key], rtol=1e-8)
        else:
            assert found[key] == expected[key]


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = tmp_path / "model.json"
    Model.from_theta([1, 2]).save(path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        Model.from_theta([3, 4]).save(path)
    assert load(path).theta.tolist() == [1, 2]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(pipe)
    for target in (pipe, link):
        with pytest.raises(ValueError, match="pipe"):
            Model.from_theta([1, 2]).save(target)
    assert pipe.is_fifo()


def test_the_coding_the_named_columns_and_the_dropped_rows_are_kept(reloaded):
    frame = FRAME.assign(y=Y, w=np.arange(200) % 7 > 0, shift=np.where(np.arange(200) < 3, np.nan, X[:, 2]))
    model = fit(frame, "y", sample_weight="w", offset="shift", missing="drop", event=0, intercept=False)
    back = reloaded(model)
    assert (back.names, back.n_dropped, back.classes.tolist()) == (model.names, 3, [1, 0])
    assert_array_equal(back.predict_proba(frame[3:]), model.predict_proba(frame[3:]))
    assert str(summary(back, frame)) == str(summary(model, frame))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (FORMAT_1.read_bytes()[:300], "damaged"),
        (b"[" * 100_000, "damaged"),
        (b'{"theta": [1]}', "not a logreg model"),
        (pickle.dumps(Model.from_theta([1, 2])), "not a logreg model"),
        (FORMAT_1.read_bytes().replace(b'"format": 1', b'"format": 99'), "99, newer.*upgrade"),
    ],
    ids=["empty", "cut", "nested", "foreign", "pickle", "newer"],
)
def test_unreadable_files_get_a_clear_error(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=rf"model\.json.*{message}"):
        load(path)


def places(node):
    """Every (container, key) in a JSON document."""
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    return [place for key in keys for place in [(node, key), *places(node[key])]]


scalars = st.sampled_from([None, True, 0, -1, 3, 10**400, 0.5, np.nan, np.inf, "", "port", "delete"])


@settings(max_examples=300)
@given(st.data(), scalars | st.lists(scalars | st.lists(scalars, max_size=2), max_size=5) | st.just({"port": [1]}))
def test_a_damaged_file_is_refused_or_still_predicts(path, data, value):
    load(FORMAT_1).save(path)
    document = json.loads(data.draw(st.sampled_from([FORMAT_1, path])).read_bytes())
    everywhere = places(document)
    node, key = everywhere[data.draw(st.sampled_from(range(len(everywhere))))]
    if value == "delete":
        del node[key]
    else:
        node[key] = value
    path.write_text(json.dumps(document))
    try:
        outcome = load(path).predict_proba(np.ones(4), offset=0)  # the change may say that it needs one
    except ValueError as error:
        outcome = str(error)
    assert "model.json" in outcome if isinstance(outcome, str) else outcome.sum() == pytest.approx(1)


def test_a_diverged_model_can_be_saved(reloaded):
    with pytest.warns(ConvergenceWarning):
        model = fit(X, Y, optimizer=SinglePassSGD(30), l2=100)
    assert_array_equal(reloaded(model).theta, model.theta)
