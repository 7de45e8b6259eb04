"""Lasso paths and cross-validation."""

import math
from functools import partial

import glum
import numpy as np
import outside
import peers
import problems
import real
import skglm
from harness import PATIENCE, Row, best_time, fastest, shape_of, shown, summed_cost
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold

import logreg

MANY_CLASS_PATIENCE = 30.0


def lasso_peers(X, y, strengths):
    by_column, as_csr = sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X), sparse.csr_matrix(X)

    def with_skglm(tolerance):
        model, thetas = skglm.SparseLogisticRegression(tol=tolerance, warm_start=True, max_iter=200), []
        for strength in strengths:
            thetas.append(peers.theta_of(model.set_params(alpha=strength / len(y)).fit(by_column, y)))
        return thetas

    def with_glum(tolerance):
        settings = {"alpha": list(strengths / len(y)), "l1_ratio": 1, "alpha_search": True, "gradient_tol": tolerance}
        model = glum.GeneralizedLinearRegressor(family="binomial", **settings).fit(by_column, y)
        return np.column_stack([model.intercept_path_, model.coef_path_])

    def with_liblinear(tolerance):
        problem = peers.liblinear_problem(as_csr, y)
        return [peers.liblinear_theta(problem, 6, strength, tolerance) for strength in strengths]

    skglm.SparseLogisticRegression(alpha=0.01).fit(
        by_column[:200, :50].copy(**({} if sparse.issparse(X) else {"order": "F"})), y[:200]
    )  # compiles
    return {"skglm": with_skglm, "glum": with_glum, "liblinear": with_liblinear}


def accuracy_test(X, y, path):
    """Whether each θ is within 1e-6 of the cost of logreg's, which meets the KKT conditions."""

    def costs(thetas):
        return np.array([summed_cost(theta, X, y, l1=s) for theta, s in zip(thetas, path.strengths, strict=True)])

    best = costs(path.theta)
    return lambda thetas: len(thetas) == len(best) and (costs(thetas) <= best * (1 + 1e-6)).all()


def beside(times):
    """The fastest of some peers' times, and a note of the others'."""
    peer = min(times, key=times.get)
    others = (f"{name} {shown(time)}" for name, time in times.items() if name != peer and time < math.inf)
    return times[peer], peer, ", ".join(others)


def path_and_cv(X, y):
    folds = outside.fold_numbers(len(y))
    pairs = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    return {"path": partial(logreg.path, X, y), "fit_cv": partial(logreg.fit_cv, X, y, pairs)}


def on_real_table(name, generate):
    X, y = generate()
    path, title = logreg.path(X, y), f"{name}, {shape_of(X, y)}"
    assert accuracy_test(X, y, logreg.path(X, y, optimizer=logreg.Newton(tol=1e-6)))(path.theta)
    settings = X, y, path.strengths, accuracy_test(X, y, path), PATIENCE
    times = {peer: outside.times_of(peer, *settings, validate=True) for peer in outside.SCRIPTS}
    for at, (call, run) in enumerate(path_and_cv(X, y).items()):
        yield Row(f"{call}, {title}", best_time(run), *beside({peer: both[at] for peer, both in times.items()}))


def on_generated(name, generate):
    X, y = generate()
    run = partial(logreg.path, X, y, n_strengths=50, min_ratio=0.01)
    path, is_accurate = run(), accuracy_test(X, y, run(optimizer=logreg.Newton(tol=1e-6)))
    assert is_accurate(path.theta)
    times = {peer: outside.times_of(peer, X, y, path.strengths, is_accurate, 3)[0] for peer in outside.SCRIPTS}
    seconds, other = fastest(lasso_peers(X, y, path.strengths), is_accurate, min(*times.values(), PATIENCE))
    times |= {} if other.startswith("none") else {other: seconds}
    return Row(f"path of 50, {name}", best_time(run), *beside(times))


def beside_glmnet(name, run, *problem):
    """It gets `MANY_CLASS_PATIENCE` seconds for one path."""
    seconds = outside.times_of("glmnet", *problem, MANY_CLASS_PATIENCE)[0]
    theirs = (seconds, "glmnet") if seconds < math.inf else (MANY_CLASS_PATIENCE, "none: glmnet ran out of time")
    return Row(name, best_time(run, least=1), *theirs)


def many_class_paths():
    X, y = real.leaves()
    path = logreg.path(X, y)
    name = f"path, leaf_id_flavia, {shape_of(X, y)}"
    yield beside_glmnet(name, partial(logreg.path, X, y), X, y, path.strengths, accuracy_test(X, y, path))
    X, y = problems.topics(11_000, 50_000, 20, words=150)
    best = logreg.fit(X, y, l1=0.1).cost * len(y)
    strengths = np.geomspace(logreg.path(X, y, n_strengths=1).strengths[0], 0.1, 20)  # glmnet needs a way there

    def is_accurate(thetas):
        return len(thetas) == len(strengths) and summed_cost(thetas[-1], X, y, l1=0.1) <= best * (1 + 1e-6)

    yield beside_glmnet(
        f"l1=0.1, text {shape_of(X, y)}", partial(logreg.fit, X, y, l1=0.1), X, y, strengths, is_accurate
    )
    X, y = problems.topics(3000, 20_000, 20)
    path = logreg.path(X, y)
    times = outside.times_of("glmnet", X, y, path.strengths, accuracy_test(X, y, path), 2 * MANY_CLASS_PATIENCE, True)
    for (call, run), seconds in zip(path_and_cv(X, y).items(), times, strict=True):
        yield Row(f"{call}, text {shape_of(X, y)}", best_time(run, least=1), seconds, "glmnet")


def paths():
    for name, generate in real.PATHS.items():
        yield from on_real_table(name, generate)
    for name, generate in problems.LASSO.items():
        yield on_generated(name, generate)
    X, y = problems.correlated(200_000, 50)
    strengths, folds = np.geomspace(1e4, 1e-4, 10), list(StratifiedKFold(5).split(X, y))
    run = partial(logreg.fit_cv, X, y, folds, l1_ratio=0, strengths=strengths)
    train = X[folds[0][0]], y[folds[0][0]]
    best = [summed_cost(logreg.fit(*train, l2=s).theta, *train, s) for s in strengths]

    def scikit(solver):
        settings = {"cv": folds, "scoring": "neg_log_loss", "l1_ratios": (0,), "use_legacy_attributes": False}
        return lambda tol: LogisticRegressionCV(Cs=1 / strengths, solver=solver, tol=tol, max_iter=999, **settings).fit(
            X, y
        )

    def is_accurate(model):
        thetas = np.roll(model.coefs_paths_[0].reshape(len(strengths), -1), 1, axis=1)
        return all(summed_cost(t, *train, s) <= b * (1 + 1e-6) for t, s, b in zip(thetas, strengths, best, strict=True))

    solvers = {f"LogisticRegressionCV {name}": scikit(name) for name in ("newton-cholesky", "lbfgs", "newton-cg")}
    yield Row("ridge, 5 folds × 10 strengths, 200,000 × 50", best_time(run), *fastest(solvers, is_accurate))
