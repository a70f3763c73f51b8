"""`prwb.compare` and its result."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from prwb import _core
from prwb._clouds import Array, Clouds, RawCloud, as_cloud
from prwb._design import Samples
from prwb._options import Dim, dim_option, given
from prwb._read import DataSet
from prwb._report import names_of
from prwb._review import Described

# More clouds than this, with no labels, are taken for a mistake.
_MOST_UNLABELLED = 7


@dataclass(frozen=True, eq=False)
class Population:
    """A region in which the groups differ. Its p-values allow for testing every region.

    Attributes:
        name: Such as "CD20 high, CD3 low".
        columns, offsets: The columns that set it apart, and by how many standard deviations.
        center: Its mean, in the data's units.
        changed: Whether the groups differ in its share, in its state, or in both.
        p_value: The least of `share_p_value` and those of `states`.
        shares, sample_shares: Its mean share of the points in each group, and that in each sample.
        states: For each column whose level within it differs, a dict of the `column`, its
            `p_value`, its `means` by group and its `sample_means`.
    """

    name: str
    changed: Literal["share", "state", "share and state"]
    p_value: float
    shares: Array
    columns: list[str] = field(repr=False)
    offsets: list[float] = field(repr=False)
    center: Array = field(repr=False)
    share_p_value: float = field(repr=False)
    sample_shares: Array = field(repr=False)
    states: list[dict[str, Any]] = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Described):
    """What `compare` found. After scaling, the costs and `basis` are in the scaled units.

    Attributes:
        p_value: From all the evidence. No other p-value here is below it.
        populations: The regions in which the groups differ, the most changed first.
        clearest: The name of the feature that gave the most evidence.
        permutations: The number that were tried, which is all of them in a small study.
        least_p_value: The least that so few samples or permutations allow.
        cost: The mean, over pairs of groups, of the squared distance between their pooled samples.
        null_cost: The cost expected by chance: the mean of `null_costs`.
        held_out_cost: The cost on half of the samples, at the basis of the other half. None if a
            group has only one. `held_out_null_cost` is its own chance level.
        basis: (d, dim), with the direction of greatest cost first. None for no projection.
        findings: For each column of `basis`, whether it costs more than chance explains.
        permuted: "samples", or "points" if each group is one sample. Permuting points tests
            those very samples, and not the conditions that they stand for.
        groups, counts: The groups' labels in order of appearance, and their numbers of samples.
            An outcome is cut at its median into "low" and "high", for all but the tests.
        labels: Each sample's group.
        scored_group: The group that positive `point_scores` stand for by default.
        differing_columns: The names of the columns that differ at 0.05, the clearest first.
        column_p_values: A p-value for each of `columns` alone, adjusted for testing them all.
        column_ratios: Each column's cost over its cost by chance.
        means, sample_means: The means of the groups and of the samples, in the data's units.
        subsample: The number of points behind the costs, or None for all of them.
        matched_points: The number behind the tests, if some were left out to make sizes alike.
    """

    p_value: float
    least_p_value: float
    cost: float
    null_cost: float
    null_costs: Array
    held_out_cost: float | None
    held_out_null_cost: float | None
    basis: Array | None
    findings: list[bool]
    permuted: Literal["samples", "points"]
    groups: list[str]
    counts: list[int]
    columns: list[str]
    differing_columns: list[str]
    column_p_values: Array
    column_ratios: Array
    means: Array
    subsample: int | None
    populations: list[Population]
    clearest: str
    permutations: int
    labels: list[str]
    scored_group: str
    sample_means: Array
    matched_points: int | None
    _witness: _core.Witness
    _named_columns: list[str] | None

    def point_scores(self, points: Any, group: Any = None) -> Array:
        """For any points, how strongly each one's region belongs to `group` and not to the others.

        A score is positive where that group has more points, and negative where it has fewer. The
        default is `scored_group`: the last in alphabetical order, or "high" for an outcome.
        """
        name = self.scored_group if group is None else str(group)
        if name not in self.groups:
            raise ValueError(f"group {name!r} is not among {self.groups}")
        return self._witness.scores(self._points(points), self.groups.index(name))

    def point_populations(self, points: Any) -> NDArray[np.intp]:
        """For any points, the index of the first of `populations` that holds each, or -1."""
        return self._witness.populations(self._points(points))

    def _points(self, points: Any) -> RawCloud:
        return as_cloud(points, None, "points", self._named_columns)


def compare(
    clouds: Any,
    groups: Any = None,
    masses: Any = None,
    *,
    blocks: Any = None,
    covariates: Any = None,
    outcome: Any = None,
    group: Any = None,
    dim: Dim = "auto",
    permutations: int | None = None,
    standardize: bool = False,
    whiten: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Comparison:
    """Tests whether samples differ between groups or with an outcome, and finds where.

    Each sample becomes a vector of features, and whole samples are permuted. docs/inference.md
    has the method. `dim`, `standardize` and `whiten` concern only the cost and its basis.

    Args:
        clouds: The samples: a sequence or mapping of clouds, or one table that `group` splits.
        groups: Each sample's label. For one table, a column's name or a label for each row. The
            default is the `labels` of what `prwb.read` or `prwb.split` returned. Without
            those, each of up to 7 clouds is its own group.
        blocks: Each sample's pair, donor or batch. Labels are permuted only within a block.
        covariates: Variables whose linear effect is taken out: a frame, a mapping or an array with
            a row per sample, or for one table the names of columns.
        outcome: A number for each sample, in place of `groups`.
        masses: An array for each cloud, or the name of a column.
        dim: The subspace's dimension. "auto" is min(2, d), and None is no projection.
        permutations: The default is 999, for a least p-value of 0.001.
        standardize: Gives each column a pooled variance of one.
        whiten: Makes the pooled within-sample covariance the identity.
        seed: One seed gives one result on any number of threads. The default is 0.
        threads: The default is every core.
    """
    samples = Samples(clouds, masses, group)
    design = samples.design(_target(samples, clouds, groups, outcome), blocks, covariates)
    options = given(dim=dim_option(dim), permutations=permutations, seed=seed, threads=threads)
    options |= given(standardize=standardize, whiten=whiten)
    asked = {"groups": groups, "outcome": outcome, "blocks": blocks, "covariates": covariates}
    data = samples.clouds
    described, witness = _core.compare(data.raw, names_of(data, _width(data)), design, options)
    populations = [
        Population(
            **found
            | {name: np.array(found[name]) for name in ("center", "shares", "sample_shares")}
        )
        for found in described[0]["populations"]
    ]
    return Comparison._of(
        described, populations=populations, _witness=witness, _named_columns=data.columns
    )._made_by("compare", options | asked, data)


def _target(samples: Samples, clouds: Any, groups: Any, outcome: Any) -> dict[str, Any]:
    if outcome is not None:
        if groups is not None:
            raise ValueError("give groups or outcome, but not both")
        return {"numbers": samples.amounts(outcome, "outcome")}
    if groups is None and isinstance(clouds, DataSet):
        groups = clouds.labels
    if groups is not None:
        return {"classes": samples.classes(groups, "groups")}
    if len(samples.clouds.raw) > _MOST_UNLABELLED:
        raise ValueError(f"over {_MOST_UNLABELLED} clouds need groups, with a label for each cloud")
    return {"classes": names_of(samples.clouds, 0)[0]}


def _width(clouds: Clouds) -> int:
    """The number of columns. Clouds on workers know it without being fetched."""
    if shapes := getattr(clouds.raw, "shapes", None):
        return int(shapes[0][0][1])
    return clouds.raw[0][0].shape[1] if clouds.raw else 0
