"""The 5-person rule: no figure describes fewer people, nor lets them be worked out from a total."""

import pandas as pd

SMALLEST_GROUP = 5
POOLED, UNRECORDED = "(other groups)", "(not recorded)"


def group_names(judgments: pd.DataFrame, column: str) -> pd.Series:
    return judgments[column].fillna("").astype(str).str.strip().replace("", UNRECORDED)


def pool_small_groups(groups: pd.Series, raters: pd.Series) -> pd.Series:
    """Each judgment's group, or POOLED. The next smallest groups join the pool until it holds five raters too."""
    sizes = raters.groupby(groups).nunique().sort_index().sort_values(kind="stable")
    hidden = int((sizes < SMALLEST_GROUP).sum())
    while 0 < hidden < len(sizes) and raters[groups.isin(sizes.index[:hidden])].nunique() < SMALLEST_GROUP:
        hidden += 1
    return groups.mask(groups.isin(sizes.index[:hidden]), POOLED)
