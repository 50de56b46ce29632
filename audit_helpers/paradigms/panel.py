"""Who did the work: each group's part, and how the panel compares with the population that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from audit_helpers.findings.changes import find_changes
from audit_helpers.findings.finding import Hypothesis
from audit_helpers.log.disclosure import POOLED, SMALLEST_GROUP, UNRECORDED, group_names, safe_groups
from audit_helpers.log.log import Log
from audit_helpers.paradigms.references import FIGURES, figures_of
from audit_helpers.quality.declarations import GROUP_COLUMNS, Declaration
from audit_helpers.quality.reliability import first_looks


def shown_groups(log: Log) -> dict[str, pd.Series]:
    """Each judgment's group under the five-person rule, for the columns that have any to show."""
    if log.untestable:
        return {}
    columns = dict.fromkeys([*log.group_columns, *log.judgments.columns.intersection(["group"])])
    named = {column: log.groups(column) for column in columns}
    return {column: groups for column, groups in named.items() if not groups.isin([POOLED, UNRECORDED]).all()}


def measure_coverage(log: Log) -> pd.DataFrame:
    """Count who did the work, in each group, team, language and `by` column. Small groups are pooled.

    Parameters
    ----------
    log : Log

    Returns
    -------
    DataFrame
        A row a group: `by` (the log's column), `group`, `raters`, `judgments`, and `pairs`, the share of the
        items that it judged.

    Examples
    --------
    >>> ah.paradigms.measure_coverage(log).columns.tolist()
    ['by', 'group', 'raters', 'judgments', 'pairs']
    """
    items = log.judgments["item"].nunique()
    rows = [
        (column, group, own["rater"].nunique(), len(own), own["item"].nunique() / items)
        for column, groups in shown_groups(log).items()
        for group, own in log.judgments[["rater", "item"]].groupby(groups)
    ]
    table = pd.DataFrame(rows, columns=["by", "group", "raters", "judgments", "pairs"])
    return table.sort_values(["by", "judgments"], ascending=[True, False], ignore_index=True)


def shift_by_group(log: Log, smallest_effect: float) -> dict[str, Hypothesis]:
    """Pick the groups' rows for the log's clearest change out of the table of changes.

    Parameters
    ----------
    log : Log
    smallest_effect : float
        In points.

    Returns
    -------
    dict
        For each group, such as "Team north", its estimate and verdict.

    Examples
    --------
    >>> ah.paradigms.shift_by_group(log, smallest_effect=3)  # This log has no groups.
    {}
    """
    if not log.group_columns:
        return {}
    changes = find_changes(log, smallest_effect=smallest_effect)
    clearest = changes.clearest()
    return {
        f"{member.by.capitalize()} {member.group}": member
        for member in changes.members
        if member.by is not None and clearest and member.measure == clearest.measure
    }


def group_shift_table(shifts: Mapping[str, Hypothesis]) -> pd.DataFrame:
    """Lay the groups' shifts out as a table.

    Parameters
    ----------
    shifts : dict
        From `shift_by_group`.

    Returns
    -------
    DataFrame
        A row a group. `low` to `high` is the 95% interval of its `estimate`.

    Examples
    --------
    >>> ah.paradigms.group_shift_table(ah.paradigms.shift_by_group(log, 3)).columns[:3].tolist()
    ['group', 'measure', 'state']
    """
    rows = [(name, member.measure, *figures_of(member)) for name, member in shifts.items()]
    return pd.DataFrame(rows, columns=["group", "measure", *FIGURES])


UNDECLARED = "(no declared group)"
# A panel is far from the population if this share of it would have to change groups, or if a sizeable
# group has under this part of its due. Weights can make up for uneven turnout, so votes get more room.
LIMITS = {"seats": (0.2, 0.5), "votes": (0.3, 0.25)}
SIZEABLE = 0.1


@dataclass(frozen=True, eq=False)
class Representation:
    column: str
    table: pd.DataFrame
    """Under the 5-person rule: group, raters, and the shares declared, seats, votes and turnout (of pairs)."""
    far_in: str | None
    """seats or votes, if the panel is far from the declared shares."""
    weights: pd.Series
    """For each judgment, such that each group's votes add up to its declared share."""


def measure_representation(log: Log, declaration: Declaration) -> Representation | None:
    """None where no groups are declared, or the log does not say who belongs to them."""
    votes = first_looks(log.judgments)
    spelling = {name.casefold(): name for name in declaration.affected_groups}
    columns = [declaration.group_column] if declaration.group_column else GROUP_COLUMNS
    held = [name for name in columns if name in votes]
    members = {name: group_names(votes, name).str.casefold().map(spelling) for name in held}
    if not spelling or not members:
        return None
    column = max(members, key=lambda name: members[name].count())
    recorded = group_names(votes, column) != UNRECORDED
    if not (recorded.any() if declaration.group_column else members[column].count()):
        return None
    group = members[column].astype(object).fillna(UNDECLARED).where(recorded, UNRECORDED).astype(str)
    declared = pd.Series(declaration.affected_groups, dtype=float)
    # A rater whose group is unknown says nothing either way.
    known = _shares(votes[recorded], group[recorded], declared)
    far_in = next((name for name in LIMITS if _is_far(known, name, declared)), None)
    weights = group.map(known["declared"] / known["votes"]).fillna(1.0).astype(float)

    elsewhere = [groups[votes.index] for groups in shown_groups(log).values()]
    shown = safe_groups(group, votes["rater"], elsewhere)
    pooled = declared.index.isin(group[shown == POOLED])
    table = _shares(votes, shown, declared.groupby(declared.index.where(~pooled, POOLED)).sum(min_count=1))
    enough = votes["rater"].nunique() >= SMALLEST_GROUP
    table = table.rename_axis("group").reset_index()
    return Representation(column, table if enough else table.iloc[:0], far_in, weights)


def _shares(votes: pd.DataFrame, group: pd.Series, declared: pd.Series) -> pd.DataFrame:
    by_group = votes.groupby(group)
    raters = by_group["rater"].nunique()
    table = pd.DataFrame(
        {
            "raters": raters,
            "seats": raters / raters.sum(),
            "votes": by_group.size() / len(votes),
            "turnout": by_group["item"].nunique() / votes["item"].nunique(),
        }
    ).reindex(declared.index.union(raters.index), fill_value=0)
    table.insert(1, "declared", declared.reindex(table.index))
    if declared.notna().any():
        table["declared"] = table["declared"].fillna(0.0).mask(table.index == UNRECORDED)
    return table


def _is_far(shares: pd.DataFrame, name: str, declared: pd.Series) -> bool:
    if declared.isna().all():
        return bool((shares.loc[declared.index, "raters"] == 0).any())
    distance, part = LIMITS[name]
    short = (shares["declared"] >= SIZEABLE) & (shares[name] < part * shares["declared"])
    return bool(short.any() or (shares[name] - shares["declared"]).abs().sum() / 2 > distance + 1e-9)
