"""The three textbook optimizers, and what all four share."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, draw_labels, exact_newton, plain_cost, plain_gradient, plain_sgd, table_t, with_ones
from scipy import sparse

import logreg
from logreg import BatchGD, ConvergenceWarning, DecayingSGD, Newton, SinglePassSGD, fit

X, Y = binary_data()
RAW = X * [0.1, 50, 1e4] + [3, -200, 1e6]
ALL = [Newton(), BatchGD(), SinglePassSGD(), DecayingSGD(epochs=20)]
every_optimizer = pytest.mark.parametrize("optimizer", ALL, ids=lambda optimizer: type(optimizer).__name__)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")


@st.composite
def runs(draw):
    """A small problem: X, y, a start, l2, weights and an offset."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    m, n = draw(st.integers(4, 30)), draw(st.integers(1, 5))
    x = rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.7)
    weights, offset = (rng.uniform(0.2, 2, m), rng.normal(size=m) / 4) if draw(st.booleans()) else (None, None)
    return x, rng.permutation(m) % 2, rng.normal(size=n + 1) / 4, draw(st.sampled_from([0, 0.1, 3])), weights, offset


step_for_step = given(run=runs(), alpha=st.floats(0.001, 0.2), store=st.sampled_from([np.asarray, sparse.csr_array]))


def fit_run(run, store, optimizer):
    x, y, start, l2, weights, offset = run
    return fit(store(x), y, optimizer=optimizer, start=start, l2=l2, sample_weight=weights, offset=offset)


@step_for_step
def test_batch_descent_step_for_step(run, alpha, store):
    x, y, start, l2, weights, offset = run
    problem, path = (x, y, l2, weights, 0 if offset is None else offset), [start]
    for _ in range(12):
        path.append(path[-1] - alpha * plain_gradient(path[-1], *problem))
    model = fit_run(run, store, BatchGD(alpha, max_iter=12, tol=0))
    assert (model.status, model.n_iter, model.converged) == ("completed", 12, False)
    assert_allclose(model.history.theta, path, atol=1e-13)
    assert_allclose(model.history.cost, [plain_cost(theta, *problem) for theta in path], rtol=1e-12)


@step_for_step
def test_single_pass_step_for_step(run, alpha, store):
    x, y, start, *rest = run
    expected = plain_sgd(start, x, y, [(i, alpha) for i in range(len(y))], *rest)
    assert_allclose(fit_run(run, store, SinglePassSGD(alpha)).theta, expected, atol=1e-12)


@step_for_step
def test_decaying_steps_visit_every_row_once_an_epoch(run, alpha, store):
    x, y, start, *rest = run
    rng = np.random.default_rng(7)
    visits = [(row, alpha / (1 + j + i) + 0.01) for j in range(4) for i, row in enumerate(rng.permutation(len(y)))]
    model = fit_run(run, store, DecayingSGD(alpha, floor=0.01, epochs=4, seed=7))
    assert_allclose(model.theta, plain_sgd(start, x, y, visits, *rest), atol=1e-12)


def test_the_seed_decides_the_shuffles():
    first, again, other = (fit(X, Y, optimizer=DecayingSGD(epochs=3, seed=seed)).theta for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).all()


@pytest.mark.parametrize(("alpha", "x"), [(0.5, X), (None, X * [0.1, 5, 20])], ids=["fixed", "tuned"])
def test_batch_descent_stops_as_soon_as_the_gradient_is_within_tol(alpha, x):
    model = fit(x, Y, optimizer=BatchGD(alpha, tol=1e-5))
    before, last = (np.abs(plain_gradient(theta, x, Y)).max() for theta in model.history.theta[-2:])
    assert model.converged
    assert last <= 1e-5 < before


@pytest.mark.parametrize("optimizer", [BatchGD(0.01, max_iter=5), BatchGD(max_iter=2), Newton(max_iter=1)], ids=repr)
def test_running_out_of_steps_warns_once_at_the_caller(optimizer):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        model = fit(X, Y, optimizer=optimizer)
    assert (model.status, model.n_iter) == ("max_iter", optimizer.max_iter)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("alpha", [1.0, 1e300])
@pytest.mark.parametrize("kind", [lambda alpha: BatchGD(alpha, 200, 0), SinglePassSGD, DecayingSGD])
def test_too_large_a_step_is_reported_as_diverged(kind, alpha):
    with pytest.warns(ConvergenceWarning, match="alpha") as caught:
        model = fit(RAW, Y, optimizer=kind(alpha))
    assert (model.status, len(caught)) == ("diverged", 1)
    assert np.isfinite(model.theta).all()


def test_rounding_at_the_optimum_is_not_divergence():
    model = fit(X, Y, optimizer=BatchGD(1.0, max_iter=2000, tol=0))
    assert model.status == "completed"
    assert_allclose(model.theta, exact_newton(X, Y)[0], atol=1e-12)


@pytest.mark.parametrize("l2", [0, 30])
@pytest.mark.parametrize("weight", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("optimizer", "slack"), [(BatchGD(), 1e-6), (DecayingSGD(), 0.02), (SinglePassSGD(), 0.05)])
def test_self_tuning_copes_with_raw_columns_and_any_scale_of_weights(optimizer, slack, weight, l2):
    weights = weight * np.random.default_rng(0).uniform(0.5, 2, len(Y))
    model = fit(RAW, Y, optimizer=optimizer, l2=l2, sample_weight=weights)
    assert model.cost == pytest.approx(plain_cost(model.theta, RAW, Y, l2, weights), rel=1e-9)
    assert model.cost == pytest.approx(fit(RAW, Y, l2=l2, sample_weight=weights).cost, rel=slack)


def test_self_tuned_shuffles_cope_with_a_few_heavy_rows():
    x, y = binary_data(2000)
    weights = np.where(np.arange(2000) % 100, 1.0, 1000.0)
    assert fit(x, y, optimizer=DecayingSGD(), sample_weight=weights).cost < 1.02 * fit(x, y, sample_weight=weights).cost


@pytest.mark.parametrize("seed", range(10))
def test_default_shuffles_come_close_on_the_table(seed):
    model = fit(*table_t(), optimizer=DecayingSGD(seed=seed))
    assert_allclose(model.predict_proba([0, 1])[:, 1], [0.25, 0.6], atol=0.03)  # under half a standard error


def test_one_self_tuned_pass_over_a_million_raw_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_000_000, 4))
    x[:, 1] += x[:, 0]
    x[:, 2], x[:, 3] = np.exp(x[:, 2]), x[:, 3] > 1
    y = draw_labels(x, [-1, 1, -0.5, 0.3, 1], rng)
    x = x * [0.1, 1e4, 300, 1] + [5, 1e5, 0, 0]
    assert fit(x, y, optimizer=SinglePassSGD()).cost < 1.01 * fit(x, y).cost


@pytest.mark.parametrize("weight", [None, 5.0])
def test_one_self_tuned_pass_warns_of_rows_sorted_by_label(weight):
    order = np.argsort(Y)
    with pytest.warns(ConvergenceWarning, match="sorted by label"):
        fit(X[order], Y[order], optimizer=SinglePassSGD(), sample_weight=weight)


@every_optimizer
def test_a_column_of_ones_is_named(optimizer):
    with pytest.warns(logreg.CollinearityWarning, match="column of ones, column 0"):
        fit(with_ones(X), Y, optimizer=optimizer)


@every_optimizer
@pytest.mark.parametrize("options", [{"intercept": False}, {"offset": X[:, 0] - 2}, {"class_weight": "balanced"}])
def test_options_reach_every_optimizer(optimizer, options):
    model = fit(X, Y, optimizer=optimizer, **options)
    assert model.cost == pytest.approx(fit(X, Y, **options).cost, rel=0.05)
    assert (model.intercept == 0) == ("intercept" in options)


@every_optimizer
def test_threads_do_not_change_a_bit(optimizer):
    x, y = binary_data(60_000, 8)
    first, *others = (fit(x, y, optimizer=optimizer, l2=1, threads=threads) for threads in (1, 2, 2, 5))
    assert all(np.array_equal(other.theta, first.theta) and other.cost == first.cost for other in others)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *[(kind, "alpha", value) for kind in (BatchGD, SinglePassSGD, DecayingSGD) for value in (0, -1, np.nan, "1")],
        *[(kind, name, -1) for kind in (BatchGD, Newton) for name in ("max_iter", "tol")],
        (BatchGD, "max_iter", 2.5),
        (DecayingSGD, "epochs", 0),
        (DecayingSGD, "floor", -1),
        (DecayingSGD, "seed", -1),
    ],
)
def test_bad_settings_are_named(kind, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        kind(**{name: value})


def endless_fit(optimizer, options="", **streams):
    script = (
        "import signal, numpy as np; from logreg import *; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"rng = np.random.default_rng(0); fit(rng.random((2000, 3)), rng.integers(2, size=2000), optimizer={optimizer}"
        f", {options})"
    )
    return subprocess.Popen([sys.executable, "-c", script], **streams)


@posix
def test_a_long_fit_shows_a_bar_on_a_terminal_but_not_in_a_pipe():
    import select
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    optimizer, shown = "BatchGD(0.01, max_iter=10**9, tol=0)", b""
    piped = endless_fit(optimizer, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    watched = endless_fit(optimizer, stdout=terminal, stderr=terminal)
    try:
        while shown.count(b"cost") < 5 and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 4096)
    finally:
        outputs = [(process.kill(), process.communicate()[0])[1] for process in (piped, watched)]
        os.close(screen)
        os.close(terminal)
    assert b"cost" in shown
    assert outputs[0] == b""


@pytest.mark.parametrize("progress", [None, False, True])
def test_a_short_fit_shows_a_bar_only_on_request(capsys, progress):
    fit(X, Y, progress=progress)
    out, err = capsys.readouterr()
    assert (out, bool(err)) == ("", bool(progress))


@posix
def test_ctrl_c_stops_a_long_stochastic_run():
    with endless_fit("DecayingSGD(epochs=10**9)", "progress=True", stderr=subprocess.PIPE) as process:
        shown = b""
        while shown.count(b"cost") < 2 and (chunk := process.stderr.read1()):
            shown += chunk
        time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        assert b"KeyboardInterrupt" in process.stderr.read()


def test_a_huge_cost_is_not_taken_for_convergence():
    assert_allclose(fit(X, Y, optimizer=BatchGD(), start=1e10).theta, exact_newton(X, Y)[0], atol=1e-6)
