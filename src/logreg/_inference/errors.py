"""Which standard errors the weights and the design call for."""

import math
from typing import NamedTuple

import numpy as np

from .._data.dataset import InMemory
from .._inputs.columns import Coded, as_groups
from .._maths.conditional import group_bounds
from .._problem import Problem
from .._types import Floats, Indices
from .._wording import listed
from .covariance import cluster_meat, design_meat, row_meat
from .likelihood import Likelihood
from .weights import Census, Meaning

_FEW_CLUSTERS = 30
# A meat this small beside the Hessian is rounding error.
_NO_SCATTER = 1e-12


class Errors(NamedTuple):
    description: str
    meat: Floats | None = None
    """None where the errors are the likelihood's own."""
    df: float = math.inf
    """Of the t distribution, which is the normal one at infinity."""
    notes: tuple[str, ...] = ()


class Design(NamedTuple):
    """For every row that was given, dropped or not."""

    cluster: Coded | None
    strata: Coded | None
    second_cluster: Coded | None

    @staticmethod
    def of(problem: Problem) -> "Design":
        table = problem.table
        if table is None:
            return Design(None, None, None)
        given = ((role, table.columns.get(role)) for role in Design._fields)
        return Design(
            *(None if column is None else as_groups(column, role, table.place.kept) for role, column in given)
        )


def errors_for(likelihood: Likelihood, census: Census, meaning: Meaning, design: Design, cov: str) -> Errors:
    counts, grouped = meaning is Meaning.COUNTS, design.cluster is not None or design.strata is not None
    n_observations = likelihood.problem.weight if counts else census.rows
    if likelihood.problem.family.couples_rows:
        units = _units_of_groups(likelihood.problem, design, cov)
        if meaning is Meaning.SAMPLING and design.cluster is None:
            return _survey_errors(likelihood, design._replace(cluster=units))
        if cov != "model" and design.cluster is None:
            return _group_errors(likelihood, units, counts, cov)
    if meaning is Meaning.SAMPLING and grouped and design.second_cluster is None:
        return _survey_errors(likelihood, design)
    if design.cluster is not None:
        return _cluster_errors(likelihood, design.cluster, design.second_cluster, n_observations)
    if cov == "model" and meaning not in (Meaning.SAMPLING, Meaning.FRACTIONS):
        return Errors("binomial, from the likelihood" if meaning is Meaning.TRIALS else "from the likelihood")
    meat = row_meat(likelihood, counts, left_out=cov == "HC3")
    _check_scatter(likelihood, meat, n_observations, "row")
    if meaning is Meaning.SAMPLING and cov == "model":  # each row is a cluster
        n_rows = likelihood.problem.dataset.n_rows + (likelihood.problem.n_dropped or 0)
        return _linearised(likelihood, meat * n_rows / (n_rows - 1), census.rows, 1, "")
    if cov == "HC1":
        if n_observations <= likelihood.n_parameters:
            raise ValueError("HC1 errors need more rows than coefficients")
        meat = meat * n_observations / (n_observations - likelihood.n_parameters)
    kind = cov if cov.startswith("HC") else "HC0"
    return Errors(f"robust ({kind} sandwich)" + ", for a fractional response" * (meaning is Meaning.FRACTIONS), meat)


def _check_scatter(likelihood: Likelihood, meat: Floats, n_units: float, unit: str) -> None:
    scale = likelihood.point.collected[0] * likelihood.plain.mean_weight
    if n_units <= likelihood.n_parameters and not meat.diagonal().max() > _NO_SCATTER * scale:
        advice = ' If the rows are groups of trials, weight them by their sizes and pass weights_are="counts".'
        raise ValueError(
            f"the model fits every {unit}'s total exactly, so the {unit}s say nothing about its errors."
            + advice * (unit == "row")
        )


def _used_rows(problem: Problem, codes: Indices) -> tuple[Indices, Indices]:
    """The codes of the rows that were kept, and the distinct ones that have weight."""
    assert isinstance(problem.dataset, InMemory)
    rows = problem.dataset.rows
    codes = codes if rows.place.kept is None else codes[rows.place.kept]
    return codes, np.flatnonzero(np.bincount(codes, rows.weight))


def _units_of_groups(problem: Problem, design: Design, cov: str) -> Coded:
    """A conditional fit's groups as clusters. They are its observations, so no other clusters may split them."""
    assert isinstance(problem.dataset, InMemory)
    if cov == "HC3":
        raise ValueError('HC3 leaves out single rows, which a conditional likelihood cannot: use cov="HC1"')
    sizes, kept = np.diff(group_bounds(problem.dataset.rows.y)), problem.dataset.rows.place.kept
    groups = np.repeat(np.arange(len(sizes)), sizes)
    for role, coded in zip(("cluster", "strata", "cluster"), design, strict=True):
        if coded is not None and np.diff(_used_rows(problem, coded.codes)[0])[np.diff(groups) == 0].any():
            raise ValueError(f"{role} varies within a group of conditional_on, but it must hold whole groups")
    codes = np.full(len(groups) + (problem.n_dropped or 0), -1)
    codes[slice(None) if kept is None else kept] = groups
    return Coded(list(range(len(sizes))), codes)


def _group_errors(likelihood: Likelihood, units: Coded, counts: bool, cov: str) -> Errors:
    assert isinstance(likelihood.problem.dataset, InMemory)
    rows, codes = likelihood.problem.dataset.rows, _used_rows(likelihood.problem, units.codes)[0]
    weight = rows.weighted(np.ones(len(codes)))[group_bounds(rows.y)[:-1]]
    copies = weight if counts else 1.0 * (weight > 0)
    meat, count = cluster_meat(likelihood, codes, 1 / np.where(copies > 0, copies, 1.0)), float(copies.sum())
    if count <= likelihood.n_parameters:
        raise ValueError("sandwich errors need more groups than coefficients")
    factor = count / (count - likelihood.n_parameters) if cov == "HC1" else 1.0
    return Errors(f"robust ({'HC1' if cov == 'HC1' else 'HC0'} sandwich over the groups)", meat * factor)


def _one_way_meat(likelihood: Likelihood, codes: Indices) -> tuple[Floats, int]:
    """With its factor G/(G − 1), and the number of clusters, G."""
    codes, used = _used_rows(likelihood.problem, np.unique(codes, return_inverse=True)[1])
    if (count := len(used)) < 2:
        raise ValueError("cluster must have at least two different values")
    meat = cluster_meat(likelihood, np.unique(codes, return_inverse=True)[1])
    _check_scatter(likelihood, meat, count, "cluster")
    return meat * count / (count - 1), count


def _cluster_errors(likelihood: Likelihood, cluster: Coded, second: Coded | None, n_observations: float) -> Errors:
    meat, count = _one_way_meat(likelihood, cluster.codes)
    if n_observations <= likelihood.n_parameters:
        raise ValueError("cluster errors need more rows than coefficients")
    description = f"robust to {count:,} clusters (a sandwich, times G/(G-1) * (N-1)/(N-P))"
    if second is not None:  # as Cameron, Gelbach and Miller have it
        other, other_count = _one_way_meat(likelihood, second.codes)
        pairs = cluster.codes.astype(np.int64) * (len(second.values) + 1) + second.codes
        meat = meat + other - _one_way_meat(likelihood, pairs)[0]
        description = f"robust to two-way clusters, {count:,} by {other_count:,} (Va + Vb - Vab, times (N-1)/(N-P))"
        count = min(count, other_count)
    return Errors(
        description,
        meat * (n_observations - 1) / (n_observations - likelihood.n_parameters),
        notes=("With so few clusters these errors tend to be too small.",) * (count < _FEW_CLUSTERS),
    )


def _survey_errors(likelihood: Likelihood, design: Design) -> Errors:
    """Clusters nest within strata. Rows that were dropped or have no weight still count towards a stratum's size."""
    n_rows = len(design.cluster or design.strata or ())
    clusters = np.arange(n_rows) if design.cluster is None else design.cluster.codes.astype(np.intp)
    strata = np.zeros(n_rows, np.intp) if design.strata is None else design.strata.codes.astype(np.intp)
    known, n_labels = (clusters >= 0) & (strata >= 0), clusters.max() + 1
    pairs = strata * n_labels + clusters
    units = np.unique(pairs[known])
    stratum_of = units // n_labels
    codes, used = _used_rows(likelihood.problem, np.searchsorted(units, pairs))
    used_strata = np.unique(stratum_of[used])
    lonely = used_strata[np.bincount(stratum_of)[used_strata] < 2]
    if design.strata is None and len(used) < 2:
        raise ValueError("cluster must have at least two different values")
    if design.strata is not None and len(lonely):
        raise ValueError(
            f"strata has a stratum of only one {'row' if design.cluster is None else 'cluster'}, whose variance cannot "
            f"be estimated: {listed(repr(design.strata.values[at]) for at in lonely)}. Merge each with a similar one."
        )
    meat = design_meat(likelihood, codes, stratum_of)
    _check_scatter(likelihood, meat, len(used), "cluster")
    layout = f", {len(used):,} clusters" * (design.cluster is not None)
    layout += f", {len(used_strata):,} strata" * (design.strata is not None)
    return _linearised(likelihood, meat, len(used), len(used_strata), layout)


def _linearised(likelihood: Likelihood, meat: Floats, n_clusters: int, n_strata: int, layout: str) -> Errors:
    description, df = f"linearised (sandwich) for sampling weights{layout}", n_clusters - n_strata + 1
    if df <= likelihood.n_parameters:
        note = "No p-values or limits: the design has too few clusters for so many coefficients."
        return Errors(description, meat, math.nan, (note,))
    return Errors(f"{description}; t on {df - likelihood.n_parameters:,} df", meat, df - likelihood.n_parameters)
