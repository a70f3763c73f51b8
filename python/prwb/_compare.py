"""`prwb.compare` and its result."""

from dataclasses import dataclass
from typing import Any, Literal

from prwb import _core, _groups
from prwb._clouds import Array, as_clouds, split_table
from prwb._options import Dim, dim_option, given
from prwb._read import DataSet
from prwb._report import names_of
from prwb._review import Described


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Described):
    """What `compare` found. After scaling, all but `means` is in the scaled units.

    Attributes:
        p_value: The share of the permutations, the true labels included, that reach `cost`.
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
        differing_columns: The names of the columns that differ at 0.05, the clearest first.
        column_p_values: A p-value for each of `columns` alone, adjusted for testing them all.
        column_ratios: Each column's cost over its cost by chance.
        means: The groups' means, (groups, d).
        subsample: The number of points that were used, or None for all of them.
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


def compare(
    clouds: Any,
    groups: Any = None,
    masses: Any = None,
    *,
    group: Any = None,
    dim: Dim = "auto",
    permutations: int | None = None,
    standardize: bool = False,
    whiten: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Comparison:
    """Tests whether two or more groups of samples differ, by permuting whole samples.

    Each group is the pool of its samples, which count equally. The statistic is the transport cost
    between the groups in the subspace where it is greatest, found afresh for each permutation.

    Args:
        clouds: The samples: a sequence or mapping of clouds, or one table that `group` splits.
        groups: Each sample's label. For one table, a column's name or a label for each row. The
            default is the `labels` of what `prwb.read` or `prwb.split` returned.
        masses: An array for each cloud, or the name of a column.
        dim: The subspace's dimension. "auto" is min(2, d), and None is no projection.
        permutations: The default is 199, for a least p-value of 0.005.
        standardize: Gives each column a pooled variance of one.
        whiten: Makes the pooled within-sample covariance the identity.
        seed: One seed gives one result on any number of threads. The default is 0.
        threads: The default is every core.
    """
    if groups is None and isinstance(clouds, DataSet):
        groups = clouds.labels
    if groups is None or (isinstance(groups, str) and group is None):
        raise ValueError("groups must have a label for each cloud, or name a column beside group=")
    if group is not None:
        (clouds, groups), masses = split_table(clouds, group, masses, label=groups), None
    data = as_clouds(clouds, masses)
    codes, distinct = _groups.factorize(groups, "groups")
    options = given(dim=dim_option(dim), permutations=permutations, seed=seed, threads=threads)
    options |= given(standardize=standardize, whiten=whiten)
    names, columns, _ = names_of(data, data.raw[0][0].shape[1] if data.raw else 0)
    labels = [distinct[code] for code in codes]
    return Comparison._of(_core.compare(data.raw, (names, columns, labels), options))
