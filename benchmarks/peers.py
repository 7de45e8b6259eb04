"""Other libraries, each as a function from a tolerance to θ, with every core and no limit on iterations."""

import logging
import os
from functools import cache, partial

import fastlr
import glum
import numpy as np
import rustystats
import sklearn.linear_model
import sklearnex.linear_model
import snapml
from liblinear import liblinearutil
from scipy import sparse

CORES = len(os.sched_getaffinity(0))
logging.disable(logging.WARNING)


def theta_of(estimator):
    return np.column_stack([np.ravel(estimator.intercept_), np.atleast_2d(estimator.coef_)])


def liblinear_problem(X, y):
    return liblinearutil.problem(y, X)


def liblinear_theta(problem, solver, strength, tolerance):
    # -B 1 -R adds an intercept and spares it from the penalty.
    options = f"-s {solver} -c {1 / strength} -e {tolerance} -B 1 -R -m {CORES} -q"
    model = liblinearutil.train(problem, options)
    weights = np.ctypeslib.as_array(model.w, (model.nr_feature + 1,))
    return np.roll(weights, 1) * (1 if model.get_labels()[0] == 1 else -1)


def glum_model(m, l2, tolerance, **settings):
    return glum.GeneralizedLinearRegressor(
        family="binomial", alpha=l2 / m, l1_ratio=0, gradient_tol=tolerance, max_iter=1000, **settings
    )


def unpenalised_peers(X, y):
    """Each gets its own kind of input, made off the clock."""
    with_ones, labels = np.asfortranarray(np.column_stack([np.ones(len(y)), X])), y.astype(np.float64)

    @cache
    def model():
        import polars as pl  # its threads would not outlive a fork

        frame = pl.DataFrame(X).with_columns(y=labels)
        return partial(
            rustystats.glm_dict, "y", {c: {"type": "linear"} for c in frame.columns[:-1]}, frame, family="binomial"
        )

    return {
        "rustystats": lambda tol: model()().fit(tol=tol, max_iter=100, compute_covariance=False).params,
        "fastlr": lambda tol: fastlr.fastlr(with_ones, labels, tol=tol).coefficients,
    }


def ridge_peers(X, y, l2):
    (m, n), classes, is_sparse = X.shape, y.max() + 1, sparse.issparse(X)
    X = sparse.csr_matrix(X) if is_sparse else X  # snapml takes no sparse array
    C = 1 / l2 if l2 else np.inf

    def scikit(module, solver):
        return lambda tol: theta_of(module.LogisticRegression(C=C, solver=solver, tol=tol, max_iter=10**5).fit(X, y))

    def snap(dual):
        settings = {"regularizer": l2, "fit_intercept": True, "intercept_scaling": 100.0, "n_jobs": CORES}
        return lambda tol: theta_of(snapml.LogisticRegression(dual=dual, tol=tol, max_iter=10**4, **settings).fit(X, y))

    peers = {} if is_sparse else {"intelex lbfgs": scikit(sklearnex.linear_model, "lbfgs")}
    hessian_fits = n * (1 if classes == 2 else classes) <= 6000
    if hessian_fits:
        peers["scikit-learn newton-cholesky"] = scikit(sklearn.linear_model, "newton-cholesky")
    peers["scikit-learn newton-cg"] = scikit(sklearn.linear_model, "newton-cg")
    peers["scikit-learn lbfgs"] = scikit(sklearn.linear_model, "lbfgs")
    if not is_sparse and classes == 2:
        peers["intelex newton-cg"] = scikit(sklearnex.linear_model, "newton-cg")
    if classes == 2:
        as_csr = sparse.csr_matrix(X)  # converted off the clock
        peers["liblinear"] = lambda tol: liblinear_theta(liblinear_problem(as_csr, y), 0, l2 or 1e-10, tol)
        if hessian_fits:
            peers["glum"] = lambda tol: theta_of(glum_model(m, l2, tol).fit(X, y))
        if is_sparse and l2:
            peers["snapml"] = snap(dual=True)
    if classes == 2 and not l2 and not is_sparse:
        peers = unpenalised_peers(X, y) | peers
    if classes > 2 and n > 500 and not is_sparse:  # L-BFGS is far slower there, and intelex has the faster one
        return {name: peers[name] for name in ("scikit-learn newton-cg", "intelex lbfgs")}
    # A quick peer tried first limits the time spent on the others.
    return dict(sorted(peers.items(), key=lambda peer: peer[0] != "liblinear")) if is_sparse and n > 1000 else peers
