"""The curvatures and the witnesses that are worth having for a problem's shape, cheapest first.

Prices are in passes over the rows. `_data/prices.py` has the figures behind them.
"""

import math
from typing import NamedTuple

from .. import _limits
from .._data import prices
from .._diagnose.eliminated import suits_elimination
from .._maths.multinomial import Multinomial
from .._maths.penalty import Penalty
from .._objective import Objective
from .by_class import ByClass
from .curvature import Diagonal, Estimator, Full, Kronecker, Sparse

# A search shrinks its error by about e to this power, and makes about this many full estimates on the way.
_LOG_REDUCTION, _ESTIMATES = 7, 1.5
# The shares of the rows that a thinned Hessian may read, and the worst contraction that one should give.
_SHARES, _ROUGHEST = [0.7**power for power in range(25)], 0.3
# The contractions of single precision, and the usual ones of the crude curvatures.
_SINGLE_CONTRACTION, _KRONECKER_CONTRACTION, _DIAGONAL_CONTRACTION = 1e-3, 0.5, 0.7
# Drawing rows by importance reads their lengths, and a sparse diagonal its moments for each score.
_DRAWING, _SPARSE_MOMENTS = 0.6, 0.75
# A crude curvature goes first when the next costs more than this. The lasso's diagonal is the poorest help.
_KRONECKER_ABOVE, _DIAGONAL_ABOVE, _LASSO_DIAGONAL_ABOVE = 3, 8, 40
# The Kronecker estimate reads this many rows for each column, and at least this many, on at most this many columns.
_KRONECKER_ROWS_A_COLUMN, _KRONECKER_ROWS, _KRONECKER_WIDTH = 30, 3000, 3000
# The same for the block of one class. Within that range all classes together draw each row this many times.
_BLOCK_ROWS_A_COLUMN, _BLOCK_ROWS, _BLOCK_DRAWS = (4, 16), 1000, 2
# All blocks hold at most this many numbers. In passes of fewer multiplications, their Python outweighs their gain.
_MOST_BLOCKS, _BLOCK_WORK = 2**27, 1e7
# The price of a sparse Hessian and its factor.
_SPARSE_HESSIAN = 10
# The lasso factors only its support, but at most steps. That matters once it has about this many coefficients.
_LARGE_LASSO, _LASSO_FACTORINGS = 1000, 4
# Witnesses: rows for each entry whose curvature is used, and the share of a pass that may buy more of them.
_WITNESSES_AN_ENTRY, _WITNESS_BUDGET = 4, 0.05
# A proof that rests on the penalty has few entries, and takes more rows for each.
_WITNESSES_A_SPARED_ENTRY, _LEAST_WITNESSES = 16, 32
# Besides its Hessian, a proof costs this many passes over its witnesses, and the Python of this many steps.
_PROOF_PASSES, _PROOF_STEPS = 3, 4
# More rows than this for each entry, or than this many, add little to a proof.
_AMPLE_AN_ENTRY, _AMPLE = 100, 3000
# A rare column needs some of its rows drawn, so a draw by importance takes this many for each entry.
_DRAWN_AN_ENTRY = 20


class _Times(NamedTuple):
    """In nanoseconds."""

    one_pass: float
    exact_row: float
    rough_row: float
    grams: int
    """How many Gram matrices make a Hessian."""

    @staticmethod
    def of(objective: Objective, share_of_columns: float = 1.0) -> "_Times":
        data, (k, width) = objective.dataset, objective.shape
        unit, entries = data.prices, data.entries / data.n_rows + 1
        a_row = entries * unit.entry * (1 + prices.FURTHER_SCORE * (k - 1)) + k * unit.score
        one_pass = (data.n_rows * a_row + prices.COEFFICIENT * k * width + prices.STEP) * data.overhead
        entries *= share_of_columns
        exact, rough = (entries * (unit.gram_entry + entries * pair) for pair in (unit.gram_pair, unit.rough_pair))
        return _Times(one_pass, exact, rough + prices.PICKED_ROW, objective.family.n_grams)

    def factoring(self, size: int) -> float:
        return (size**3 * prices.FACTOR_CUBE + size**2 * prices.FACTOR_SQUARE) / self.one_pass

    def hessian(self, n_rows: float, rough: bool = False) -> float:
        return self.grams * (n_rows * (self.rough_row if rough else self.exact_row) + prices.GRAM_CALL) / self.one_pass


def exact_estimator(objective: Objective, price: float = 0.0) -> Full:
    return Full(objective.applied, (objective.shape[0] * objective.shape[1]) ** 2, price, 0.0)


def _by_class(objective: Objective, times: _Times) -> ByClass | None:
    data, (k, width) = objective.dataset, objective.shape
    is_large = data.in_memory and data.compiled and (data.entries * k >= _BLOCK_WORK or k > width)
    if not (type(objective.family) is Multinomial and is_large) or k * width**2 > _MOST_BLOCKS:
        return None
    least, most = (max(each * width, _BLOCK_ROWS) for each in _BLOCK_ROWS_A_COLUMN)
    rows = min(max(least, _BLOCK_DRAWS * data.n_rows / k), most, data.n_rows)
    drawn = rows * times.rough_row + data.n_rows * prices.PICKED_ROW + prices.STEP
    whole = data.n_rows * width**2 * data.prices.gram_pair if k > width and not data.sparse else math.inf
    price = k * (min(drawn, whole) / times.one_pass + times.factoring(width))
    return ByClass(objective.applied, 0, price, _KRONECKER_CONTRACTION, rows / data.n_rows if drawn < whole else None)


def curvatures(objective: Objective, penalty: Penalty, crude: bool = True) -> tuple[Estimator, ...]:
    """Without `crude`, as for a tight tolerance, only full Hessians if there can be any."""
    data, scaling, (k, width) = objective.dataset, objective.applied, objective.shape
    m, size, times = data.n_rows, k * width, _Times.of(objective)
    if penalty.l1 is not None:
        times = times._replace(one_pass=times.one_pass + prices.PROXIMAL * size)
    factoring = times.factoring(size)
    if not penalty.smooth:
        copying = size**2 * prices.FACTOR_SQUARE / times.one_pass
        factoring = factoring * _LASSO_FACTORINGS if size > _LARGE_LASSO else copying
    drawing = _DRAWING / math.sqrt(k)

    def thinned(share: float) -> Full:
        contraction = math.sqrt(size / m * (1 / share - 1)) + _SINGLE_CONTRACTION
        return Full(scaling, size**2, times.hessian(share * m, True) + drawing + factoring, contraction, share)

    def passes_in_all(estimator: Full) -> float:
        usable = estimator.contraction < _ROUGHEST
        return _ESTIMATES * estimator.price - _LOG_REDUCTION / math.log(estimator.contraction) if usable else math.inf

    ladder: list[Estimator] = []
    if size <= _limits.HESSIAN_COEFFICIENTS:
        ladder = [exact_estimator(objective, times.hessian(m) + factoring)]
        if data.compiled and not objective.family.couples_rows:
            ladder.insert(0, min(map(thinned, _SHARES), key=passes_in_all))
        if suits_elimination(objective) and penalty.smooth and not penalty.l2[1:].all():
            ladder = [Sparse(scaling, size, _SPARSE_HESSIAN, _SINGLE_CONTRACTION), ladder[-1]]
        if not crude:
            return tuple(ladder)
    is_dear = objective.family.rank > 1 and penalty.smooth and (not ladder or ladder[0].price > _KRONECKER_ABOVE)
    if is_dear and (by_class := _by_class(objective, times)):
        ladder = [by_class, *ladder] if not ladder or by_class.price < ladder[0].price / 2 else ladder
    elif is_dear and width <= _KRONECKER_WIDTH:
        share = min(1.0, max(_KRONECKER_ROWS_A_COLUMN * width, _KRONECKER_ROWS) / m)
        eigen = width**3 * prices.EIGEN_CUBE + width**2 * prices.EIGEN_SQUARE + 4 * prices.STEP
        price = times.hessian(share * m, True) / times.grams + drawing + eigen / times.one_pass
        ladder.insert(
            0, Kronecker(scaling, width**2 + k**2, price, _KRONECKER_CONTRACTION, share if data.compiled else None)
        )
    if not ladder or (
        penalty.active and ladder[0].price > (_DIAGONAL_ABOVE if penalty.l1 is None else _LASSO_DIAGONAL_ABOVE)
    ):
        ladder.insert(0, Diagonal(scaling, 3 * size, _SPARSE_MOMENTS * (1 + k) * data.sparse, _DIAGONAL_CONTRACTION))
    return tuple(ladder)


class Witnesses(NamedTuple):
    """The rows and entries for one attempt at a proof."""

    n_rows: int | None
    """None for all rows."""
    price: float
    curved: bool = True
    """Whether to use the curvature of penalised entries too."""
    drawn: bool = False
    """By importance, which takes a pass; or else evenly spaced."""


def witnesses(objective: Objective, n_spared: int, n_entries: int, n_columns: int) -> list[Witnesses]:
    """For a θ with so many unpenalised entries, and so many in so many columns that the proof may use."""
    m, times = objective.dataset.n_rows, _Times.of(objective, n_columns / objective.shape[1])
    options, factoring, python = [], times.factoring(n_entries), _PROOF_STEPS * prices.STEP / times.one_pass
    if n_spared < n_entries or n_entries > _limits.HESSIAN_COEFFICIENTS:
        n_rows = max(
            _WITNESSES_A_SPARED_ENTRY * n_spared,
            min(int(_WITNESS_BUDGET * m / _PROOF_PASSES), _AMPLE),
            _LEAST_WITNESSES,
        )
        options.append(Witnesses(n_rows, _PROOF_PASSES * min(1, n_rows / m) + python, curved=False))
    if n_entries <= _limits.HESSIAN_COEFFICIENTS:
        affordable = int(_WITNESS_BUDGET * m / (times.hessian(m) + _PROOF_PASSES))
        n_rows = max(_WITNESSES_AN_ENTRY * n_entries, min(affordable, max(_AMPLE_AN_ENTRY * n_entries, _AMPLE)))
        n_drawn, overhead = max(n_rows, _DRAWN_AN_ENTRY * n_entries), factoring + python
        options.append(Witnesses(n_rows, times.hessian(n_rows) + overhead))
        if objective.dataset.compiled:
            options.append(Witnesses(n_drawn, times.hessian(n_drawn) + overhead + 1 + _DRAWING, drawn=True))
        options.append(Witnesses(None, times.hessian(m) + factoring + 1))
    # An attempt that may fail must cost much less than the next, which is surer.
    worthwhile = [options.pop()]
    for option in reversed(options):
        if option.price < worthwhile[0].price / 2:
            worthwhile.insert(0, option)
    return worthwhile
