"""The five-person rule: shared output names nobody, and no figure describes fewer than five raters.

Five raters in every group is not enough: everyone less team blue less site north may be one person. A total is a
0/1 vector over the judgments, and a reader can work out any linear combination of totals. One exposes people if it
is zero on the judgments of all but one to four raters.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.linalg import orth

from audit_helpers.errors import Reason
from audit_helpers.reading import names
from audit_helpers.reading.result import RaterNames

SMALLEST_GROUP = 5
POOLED, UNRECORDED = "(other groups)", "(not recorded)"
MOST_GROUPS = 30
_MOST_STEPS = 2_000
_ZERO = 1e-9
_NUMBERED = re.compile(r"person \d+")
_EMAIL = re.compile(r"\w@[\w-]+\.\w")
# A column of people is named for their role, and perhaps for what it holds of them: reviewer_id, not reviewer_site.
_OF_PEOPLE = re.compile(
    r"name|(.* )?(rater|annotator|labell?er|worker|grader|evaluator|participant|contributor|user|person|employee"
    r"|author|reviewer|checker|auditor|approver|adjudicator|moderator|editor|qa|qc|assignee|owner|assigned to"
    r"|manager|supervisor|lead|leader|coach|trainer|mentor|(first|last|full) name|surname|username|login|e ?mail"
    r"|(review|check|approv|audit|edit|verifi|annotat|labell?|rat|grad|creat|updat|submitt|complet|manag)ed by"
    r")s?( (id|uuid|name|login|handle|address|\d+))*"
)
_YES_OR_NO = {"true", "false", "yes", "no", "0", "1", "pass", "fail"}


def too_few_raters(some: pd.Series, everyone: pd.Series, did: str) -> Reason | None:
    """Why a part of a log can have no figures. In a log of under five raters there is no total to hide a part of."""
    if some.nunique() < SMALLEST_GROUP <= everyone.nunique():
        cause = f"Fewer than {SMALLEST_GROUP} raters {did}, so figures would describe individuals."
        return Reason("few_answered", cause, f"Collect it from {SMALLEST_GROUP} or more.")
    return None


def group_names(judgments: pd.DataFrame, column: str) -> pd.Series:
    """A column's values as the names of groups. A number with many values is cut into quarters."""
    values = judgments[column]
    if values.dtype.kind in "iuf" and values.nunique() > MOST_GROUPS:
        values = pd.qcut(values, 4, duplicates="drop")
        values = values.cat.rename_categories(lambda part: f"{part.left:.4g} to {part.right:.4g}")
    codes, distinct = pd.factorize(values)
    names = [f"{value:g}" if isinstance(value, float) else str(value).strip() for value in distinct]
    return pd.Series(pd.array([name or UNRECORDED for name in (*names, "")], "str").take(codes), values.index)


def names_of_people(groups: Collection[str], columns: Collection[str], raters: RaterNames) -> list[str]:
    """Those of a column's groups that are people, such as reviewers. `columns` are the names that it goes by."""
    named = [group for group in groups if group not in (POOLED, UNRECORDED)]
    named = [group for group in named if not _NUMBERED.fullmatch(group)]
    ids = [names.key(own) for own in raters.ids]
    people = [group for group in named if _EMAIL.search(group) or _is_a_raters_name(group, ids, raters)]
    titles = (" ".join(names.words(column)) for column in columns)
    is_yes_or_no = {group.lower() for group in named} <= _YES_OR_NO
    if 2 * len(people) > len(named) or (any(map(_OF_PEOPLE.fullmatch, titles)) and not is_yes_or_no):
        return named
    return people


def _is_a_raters_name(group: str, ids: list[str], raters: RaterNames) -> bool:
    """Week 3 is not rater 3, nor is manila a person where many raters' ids begin with it."""
    key = names.key(group)
    if len(key) < (5 if key.isdigit() else 2):
        return False
    return key in ids or (raters.appear_in(group) and sum(key in own for own in ids) < SMALLEST_GROUP)


def safe_groups(groups: pd.Series, raters: pd.Series, shown: Sequence[pd.Series] = ()) -> pd.Series:
    """Each judgment's group, or POOLED where it is not safe beside the total and the breakdowns already `shown`.

    Larger groups are preferred. The pool is everyone less the others, so showing it gives nothing more away.
    """
    cells = pd.concat([raters, groups, *shown], axis=1, ignore_index=True).drop_duplicates()
    rater, group = cells.pop(0), cells.pop(1)
    sizes = rater.groupby(group).nunique().drop(POOLED, errors="ignore")
    large = sizes[sizes >= SMALLEST_GROUP].sort_values(ascending=False, kind="stable").index[:MOST_GROUPS]
    totals = [np.ones(len(cells)), *(own == name for _, own in cells.items() for name in own.unique())]
    marks, number = [group == name for name in large], pd.factorize(rater)[0]
    kept = list(large)
    if marks and _exposes([*totals, *marks], number):
        kept = []
        for name, mark in zip(large, marks, strict=True):
            if not _exposes([*totals, mark], number):
                kept.append(name)
                totals.append(mark)
    return groups.where(groups.isin(kept), POOLED)


def _exposes(totals: Sequence[np.ndarray | pd.Series], rater: np.ndarray) -> bool:
    """An exact search: each rater in turn is among the exposed, or the combination is zero on their rows.

    In an orthonormal basis, a combination of length 1 can lie within some raters' rows only if the leverage of
    those rows sums to 1 or more. That ends most branches at once.
    """
    evenly = np.column_stack(totals) / np.sqrt(np.bincount(rater))[rater, None]
    waiting = [(orth(evenly, rcond=_ZERO), SMALLEST_GROUP - 1)]
    for _ in range(_MOST_STEPS):
        if not waiting:
            return False
        basis, room = waiting.pop()
        leverage = np.bincount(rater, (basis**2).sum(axis=1))
        if np.sort(leverage)[::-1][:room].sum() < 1 - _ZERO:
            continue
        own = rater == leverage.argmax()
        shares, directions = np.linalg.eigh(basis[own].T @ basis[own])
        if shares[-1] > 1 - _ZERO:
            return True
        waiting.append((basis @ directions[:, shares < _ZERO], room))
        waiting.append((np.where(own[:, None], 0, basis) @ (directions / np.sqrt(1 - shares)), room - 1))
    return True  # What cannot be shown to be safe is withheld.
