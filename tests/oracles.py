"""References in plain NumPy, which share no code with the library."""

import numpy as np

THETA_T = np.log([1 / 3, 4.5])
THETA_T_L2 = np.array([-0.941801, 1.221464])


def table_t():
    """80 rows and a 1-D x: 10 events among 40 at x = 0, and 24 among 40 at x = 1."""
    return np.repeat([0.0, 1.0], 40), np.repeat([1, 0, 1, 0], [10, 30, 24, 16])


def expit(z):
    return np.exp(-np.logaddexp(0, -z))


def with_ones(X):
    return np.column_stack([np.ones(len(X)), np.asarray(X, float)])


def draw_labels(X, theta, rng):
    return (rng.random(len(X)) < expit(with_ones(X) @ theta)).astype(int)


def binary_data(m=200, n=3, seed=0):
    """Standard normal columns and overlapping classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n))
    return X, draw_labels(X, rng.normal(size=n + 1) / np.sqrt(n), rng)


def multiclass_data(m=300, n=3, k=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n))
    scores = with_ones(X) @ rng.normal(size=(n + 1, k)) / np.sqrt(n)
    return X, (scores + rng.gumbel(size=(m, k))).argmax(axis=1)


def plain_cost(theta, X, y, l2=0.0, weights=None, offset=0.0):
    w = np.ones(len(y)) if weights is None else weights
    z = with_ones(X) @ theta + offset
    return (w @ (y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z)) + l2 / 2 * theta[1:] @ theta[1:]) / w.sum()


def plain_gradient(theta, X, y, l2=0.0, weights=None, offset=0.0):
    w = np.ones(len(y)) if weights is None else weights
    A = with_ones(X)
    return (A.T @ (w * (expit(A @ theta + offset) - y)) + l2 * np.r_[0, theta[1:]]) / w.sum()


def plain_sgd(theta, X, y, rows_and_steps, l2=0.0, weights=None, offset=None):
    """One update for each (row, step)."""
    w = np.ones(len(y)) if weights is None else weights
    offset = np.zeros(len(y)) if offset is None else offset
    A, shrink = with_ones(X), l2 / w.sum()
    for i, step in rows_and_steps:
        theta = theta - step * w[i] * ((expit(A[i] @ theta + offset[i]) - y[i]) * A[i] + shrink * np.r_[0, theta[1:]])
    return theta


def exact_newton(X, y, l2=0.0, weights=None, offset=0.0):
    """θ and its standard errors, from damped Newton steps on all rows of the standardised columns."""
    w = np.ones(len(y)) if weights is None else weights
    X = np.asarray(X, float).reshape(len(y), -1)
    centre, scale = X.mean(axis=0), X.std(axis=0)
    A = with_ones((X - centre) / scale)
    ridge = np.r_[0, l2 / scale**2]

    def total(b):
        z = A @ b + offset
        return w @ (y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z)) + ridge @ b**2 / 2

    b = np.zeros(A.shape[1])
    for _ in range(200):
        z = A @ b + offset
        p, q = expit(z), expit(-z)
        gradient = A.T @ (w * (p * (1 - y) - q * y)) + ridge * b
        hessian = (A.T * (w * p * q)) @ A + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        now = total(b)
        finished = gradient @ step < 1e-17 * now
        while total(b - step) > now * (1 + 1e-12):
            step /= 2
        b -= step
        if finished:
            to_units = np.diag(np.r_[1, 1 / scale])
            to_units[0, 1:] = -centre / scale
            return to_units @ b, np.sqrt(np.diag(to_units @ np.linalg.inv(hessian) @ to_units.T))
    raise AssertionError("the reference did not converge")


def plain_softmax_gradient(theta, X, y, l2=0.0):
    """For K × (n+1) coefficients and labels 0 to K − 1."""
    A = with_ones(X)
    scores = A @ theta.T
    p = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    return ((p - np.eye(len(theta))[y]).T @ A + l2 * theta * (np.arange(A.shape[1]) > 0)) / len(y)
