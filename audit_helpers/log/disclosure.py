"""The five-person rule: no figure describes fewer people, nor lets them be worked out by subtraction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

SMALLEST_GROUP = 5
POOLED, UNRECORDED = "(other groups)", "(not recorded)"
MOST_GROUPS = 30


def group_names(judgments: pd.DataFrame, column: str) -> pd.Series:
    """A column's values as the names of groups. A number with many values is cut into quarters."""
    values = judgments[column]
    if values.dtype.kind in "iuf" and values.nunique() > MOST_GROUPS:
        values = pd.qcut(values, 4, duplicates="drop")
        values = values.cat.rename_categories(lambda part: f"{part.left:.4g} to {part.right:.4g}")
    codes, distinct = pd.factorize(values)
    names = [f"{value:g}" if isinstance(value, float) else str(value).strip() for value in distinct]
    return pd.Series(pd.array([name or UNRECORDED for name in (*names, "")], "str").take(codes), values.index)


def pool_small_groups(groups: pd.Series, raters: pd.Series) -> pd.Series:
    """Each judgment's group, or POOLED. The next smallest groups join the pool until it holds five raters too."""
    sizes = raters.groupby(groups).nunique().sort_index().sort_values(kind="stable")
    hidden = int((sizes < SMALLEST_GROUP).sum())
    while 0 < hidden < len(sizes) and raters[groups.isin(sizes.index[:hidden])].nunique() < SMALLEST_GROUP:
        hidden += 1
    return groups.mask(groups.isin(sizes.index[:hidden]), POOLED)


def safe_groups(values: pd.Series, raters: pd.Series, shown: Sequence[pd.Series] = ()) -> pd.Series:
    """Each judgment's group, pooled so that it is safe beside the total and the breakdowns already `shown`."""
    groups = group_names(values.to_frame("group"), "group")
    largest = groups.value_counts().sort_index().nlargest(MOST_GROUPS).index
    groups = pool_small_groups(groups.where(groups.isin(largest), POOLED), raters)
    while exposed := [names for other in shown if (names := _exposed(groups, other, raters))]:
        groups = pool_small_groups(groups.mask(groups.isin(exposed[0]), POOLED), raters)
    return groups


def _exposed(groups: pd.Series, other: pd.Series, raters: pd.Series) -> list[str]:
    """Groups that differ from some of the `other` groups by only a few raters, such as a site and its one team.

    The two breakdowns' groups are the nodes of a graph, joined where they share five raters or more. Within one
    of its components both cover the same judgments, apart from those that cross its border.
    """
    ours, names = pd.factorize(groups)
    theirs = pd.factorize(other)[0] + len(names)
    cells = pd.DataFrame({"ours": ours, "theirs": theirs, "rater": raters.to_numpy()}).drop_duplicates()
    firm = cells[cells.groupby(["ours", "theirs"])["rater"].transform("size") >= SMALLEST_GROUP]
    nodes = theirs.max() + 1
    edges = sparse.coo_array((np.ones(len(firm)), (firm["ours"], firm["theirs"])), shape=(nodes, nodes))
    count, component = connected_components(edges, directed=False)
    for number in range(count):
        inside = component == number
        crossing = cells[inside[cells["ours"]] != inside[cells["theirs"]]]
        if 0 < crossing["rater"].nunique() < SMALLEST_GROUP:
            touched = cells.loc[cells["theirs"].isin(crossing["theirs"]), "ours"].unique()
            if len(touched) > 1:
                return list(names[touched])
    return []
