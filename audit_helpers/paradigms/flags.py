"""The three ways in which a dimension's treatment can contradict what its raters are for."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd
from scipy import stats

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings import wording
from audit_helpers.log.disclosure import POOLED, SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.paradigms.camps import OVERRULED, Camps, missing_for_camps
from audit_helpers.paradigms.panel import Representation
from audit_helpers.quality.declarations import PARADIGMS, Declaration
from audit_helpers.quality.reliability import GOLD, OTHERS, gold_by_item, matches

EXTENSION_AS_EVIDENCE = "extension_as_evidence"
AUTHORITY_WITHOUT_REPRESENTATION = "authority_without_representation"
EVIDENCE_AS_EXTENSION = "evidence_as_extension"
MEANINGS = {
    EXTENSION_AS_EVIDENCE: "labels are declared to be raters' own views, but raters appear to be held to one answer",
    AUTHORITY_WITHOUT_REPRESENTATION: (
        "raters cast a binding vote without being shown to represent, or answer to, those affected"
    ),
    EVIDENCE_AS_EXTENSION: "a stable disagreement between groups of raters is treated as error",
}
DECLARED, MEASURED = "declared", "measured"
# One-sided. Together they keep false flags on a healthy panel under 5%.
DEPARTURES_ALPHA, CONVERGENCE_ALPHA = 0.03, 0.015
# A rater left early who lasted under this part of a long stay, and was gone before this part of the work was done.
SHORT_STAY, LATE_IN_LOG = 0.75, 0.85
# Each rater is credited with this many average judgments, or the shortest careers would be mostly noise.
DAMPING = 25
_REMOVED = "Raters who disagree with the rest are removed."


@dataclass(frozen=True)
class Sign:
    """One piece of evidence for a flag."""

    flag: str
    source: str
    text: str


Notes = Iterator[Sign | str]
"""Signs, and remarks on what could not be checked or settled."""


def flag_sentence(paradigms: Mapping[str, Mapping[str, Collection[str]]]) -> str | None:
    """Say in one sentence which flags are raised.

    Parameters
    ----------
    paradigms : dict
        The `paradigms` object of results.json.

    Returns
    -------
    str or None
        None if no flag is raised.

    Examples
    --------
    >>> ah.paradigms.flag_sentence({"facts": {"flags": ["evidence_as_extension"]}})
    'A stable disagreement between groups of raters is treated as error.'
    """
    clauses = []
    for flag, meaning in MEANINGS.items():
        if names := [name for name, entry in paradigms.items() if flag in entry["flags"]]:
            where = " and ".join(names) if len(names) <= 2 else f"{len(names)} dimensions"
            clauses.append(f"in {where}, {meaning}" if len(paradigms) > 1 else meaning)
    return f"{wording.capitalised('; '.join(clauses))}." if clauses else None


def check_paradigm(
    log: Log, declared: Declaration, camps: Camps | None, panel: Representation | None
) -> Notes:
    paradigm, aggregation = declared.paradigm, declared.aggregation
    if paradigm == "evidence":
        yield from _declared_conformity(log, declared)
        yield from _departures(log)
        yield from _convergence(log)
    if paradigm == "authority":
        yield from _unrepresentative(declared, panel)
    if camps is not None:
        yield from _voted_away(log, declared, camps)
    if paradigm and aggregation and aggregation not in PARADIGMS[paradigm]:
        yield f'aggregation = "{aggregation}" does not suit {paradigm}. The combined labels follow the paradigm.'
    if paradigm and (missing := missing_for_camps(log)):
        yield missing
    with_gold = log.judgments.dropna(subset="gold")["item"].nunique() if "gold" in log.judgments else 0
    if unused := with_gold - len(gold_by_item(log)):
        yield (
            f"Gold contradicts itself on {unused:,} of its {with_gold:,} {log.item_word}s, and decides no "
            "label there. Gold must agree across an item's rows, with sides as each row showed them."
        )


def _declared(flag: str, practices: Mapping[str, bool]) -> list[Sign]:
    return [Sign(flag, DECLARED, text) for text, is_so in practices.items() if is_so]


def _declared_conformity(log: Log, declared: Declaration) -> Notes:
    by_gold = declared.aggregation == "gold"
    practices = {
        "Labels are settled by a gold answer, though a witness has no wrong answer.": by_gold,
        "Raters are scored against gold answers.": declared.held_to_gold,
        _REMOVED: declared.removes_dissenters,
    }
    yield from _declared(EXTENSION_AS_EVIDENCE, practices)
    gold = len(matches(log, GOLD).index.intersection(log.tested.index))
    if gold and not (declared.held_to_gold or by_gold):
        yield f"{gold:,} judgments have a gold answer. If raters are scored on it, declare held_to_gold = true."


def _left_early(judgments: pd.DataFrame) -> pd.Series:
    """By rater. Without a clock, stopping shows only against a quota that most raters met."""
    if "minutes" in judgments:
        times = judgments.groupby("rater")["time"].agg(["min", "max"]).dropna()
        stay = times["max"] - times["min"]
        gone = times["max"] < judgments["time"].quantile(LATE_IN_LOG)
        return gone & (stay < SHORT_STAY * stay.quantile(0.9))
    done = judgments.groupby("rater").size()
    quota = done.quantile(0.9)
    return (done < SHORT_STAY * quota) & (done.median() >= 0.9 * quota)


def _departures(log: Log) -> Notes:
    """Welch's t over raters, that those who left early matched less than others did on the same items."""
    early = _left_early(log.judgments)
    tested = {}
    for basis in (OTHERS, GOLD):
        values = matches(log, basis)
        judged = log.judgments.loc[values.index, ["rater", "item"]].assign(value=values)
        judged = judged[judged.duplicated("item", keep=False)]
        judged["excess"] = judged["value"] - judged.groupby("item")["value"].transform("mean")
        raters = judged.groupby("rater").agg({"value": "mean", "excess": "sum", "item": "size"})
        raters["excess"] /= raters["item"] + DAMPING
        sides = [raters[raters.index.map(early) == has_left] for has_left in (True, False)]
        if min(map(len, sides)) >= SMALLEST_GROUP and raters["excess"].std() >= 1e-9:
            tested[basis] = sides
    for basis, sides in tested.items():
        summaries = [(side["excess"].mean(), max(side["excess"].std(), 1e-9), len(side)) for side in sides]
        test = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False, alternative="less")
        left, stayed = (100 * side["value"].mean() for side in sides)
        if basis == OTHERS and log.kind == "ratings":
            did = f"were {100 - left:.0f} points from other raters, against {100 - stayed:.0f}"
        else:
            matched = "agreed with other raters" if basis == OTHERS else "matched gold"
            did = f"{matched} {left:.0f}% of the time, against {stayed:.0f}%"
        if test.pvalue * len(tested) < DEPARTURES_ALPHA and stayed - left >= log.settings.smallest_effect:
            text = f"The {len(sides[0]):,} raters who stopped early {did} for those who stayed."
            limit = "The log does not show whether they left or were removed."
            yield Sign(EXTENSION_AS_EVIDENCE, MEASURED, f"{text} {limit}")


def _convergence(log: Log) -> Notes:
    """The change in a rater's agreement with others from early in their career to late, net of time in the session."""
    items = f"{log.item_word}s"
    effect = None
    if log.session_state is not None:
        holding = ["raters"] if practice_is_inseparable(log) else ["raters", "session"]
        effect = estimate_shift(log, ["agreement"], "career", holding).effects.get("agreement")
    if effect is None:
        yield (
            "Whether raters come to agree over their careers could not be tested. "
            f"That takes times or an order, and three raters a {log.item_word}."
        )
    elif effect.p / 2 < CONVERGENCE_ALPHA and effect.estimate >= log.settings.smallest_effect:
        low, high = effect.interval()
        more = "more closely" if log.kind == "ratings" else "more often"
        text = (
            f"Late in their careers, raters agreed with others {effect.estimate:.1f} points {more} "
            f"than early on (95% interval {low:.1f} to {high:.1f})"
        )
        if effect.obstacle is None:
            yield Sign(EXTENSION_AS_EVIDENCE, MEASURED, f"{text}. Pressure or practice could do that.")
        else:
            yield f"{text}, but later {items} may just be easier. Give newcomers and veterans the same {items}."
    elif effect.obstacle is not None:
        yield (
            f"Newcomers and veterans seldom judge the same {items}, "
            f"so a change in agreement over careers cannot be told from a change in the {items}."
        )


def _unrepresentative(declared: Declaration, panel: Representation | None) -> Notes:
    flag = AUTHORITY_WITHOUT_REPRESENTATION
    if not declared.affected_groups:
        yield Sign(flag, DECLARED, "No affected groups are named (affected_groups).")
    elif panel is None:
        yield (
            "The log does not say which raters belong to the affected groups, so the panel could not be checked "
            "and the vote is unweighted. Log each rater's group under its declared name."
        )
    elif panel.far_in:
        yield Sign(flag, MEASURED, f"The panel is far from the declared population{_shortfall(panel)}.")
    if not (declared.accountable or declared.appeal):
        text = "No one is named as accountable, and no way to appeal is declared (accountable, appeal)."
        yield Sign(flag, DECLARED, text)


def _shortfall(panel: Representation) -> str:
    """Only from the table, which keeps the 5-person rule."""
    table, measure = panel.table.set_index("group"), panel.far_in
    if len(absent := table.index[table["raters"] == 0]):
        return f": it has no rater from {', '.join(absent)}"
    short = table[(table["declared"] - table[measure] >= 0.05) & (table.index != POOLED)]
    if short.empty:
        return ", in groups too small to show"
    worst = short.loc[(short[measure] / short["declared"]).idxmin()]
    part = "raters" if measure == "seats" else "votes"
    has, due = worst[[measure, "declared"]]
    return f": {worst.name} has {has:.0%} of the {part}, against a declared {due:.0%}"


def _voted_away(log: Log, declared: Declaration, camps: Camps) -> Notes:
    paradigm, aggregation = declared.paradigm, declared.aggregation
    keeps_one = aggregation in ("gold", "majority") or (aggregation == "vote" and paradigm != "authority")
    practices = {
        "The paradigm is extension, which counts disagreement as error.": paradigm == "extension",
        f"Labels are combined by {aggregation}, which keeps one answer a {log.item_word}.": keeps_one,
        _REMOVED: declared.removes_dissenters,
    }
    yield from _declared(EVIDENCE_AS_EXTENSION, practices)
    sizes = f" ({camps.raters[0]:,} and {camps.raters[1]:,} raters)" if camps.raters else ""
    who = f"Judging by their choices, raters can be split into two camps{sizes}"
    if camps.column:
        who = f'Raters whose {camps.column} is "{camps.group}" and the rest form two camps'
    within, across = camps.agreement_within, camps.agreement_across
    if log.kind == "ratings":
        alike = f"Two raters' ratings correlate {within:.2f} within a camp and {across:z.2f} across"
        overruled = f"The mean of all is {100 * OVERRULED:.0f} points or more from the smaller camp's"
    else:
        alike = f"Two raters agree {within:.0%} of the time within a camp and {across:.0%} across"
        overruled = "A majority vote flips the smaller camp's label"
    text = (
        f"{who}. {alike}, which differences in accuracy do not explain. {overruled} on {camps.flipped:,} of the "
        f"{camps.pairs:,} {log.item_word}s that both judged; a random group as large would lose about "
        f"{camps.flipped_by_chance:,}."
    )
    yield Sign(EVIDENCE_AS_EXTENSION, MEASURED, text) if any(practices.values()) else text
