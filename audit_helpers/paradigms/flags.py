"""The three ways in which a dimension's treatment can contradict what its raters are for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy import stats

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import estimate_shift
from audit_helpers.log.disclosure import POOLED, SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect
from audit_helpers.paradigms.camps import OVERRULED, Camps
from audit_helpers.paradigms.declarations import PARADIGMS, Declaration
from audit_helpers.paradigms.panel import Representation
from audit_helpers.quality.reliability import FEWEST_SHARED, GOLD, OTHERS, Reliability, matches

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


def flag_sentence(paradigms: Mapping[str, Mapping[str, Any]]) -> str | None:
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
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}." if clauses else None


# A rater left early who lasted under this part of a long stay, and was gone before this part of the work was done.
SHORT_STAY, LATE_IN_LOG = 0.75, 0.85
# Each rater is credited with this many average judgments, or the shortest careers would be mostly noise.
DAMPING = 25


@dataclass(frozen=True)
class Departures:
    """How often those who left early, and those who stayed, matched gold or other raters."""

    leavers: int
    left: float
    stayed: float
    p: float
    """One-sided, that leavers matched less than others did on the same pairs."""


def left_early(log: Log) -> pd.Series | None:
    """By rater. None where leaving cannot be told from working less."""
    judgments = log.judgments
    if "minutes" in judgments:
        times = judgments.groupby("rater")["time"].agg(["min", "max"]).dropna()
        stay = times["max"] - times["min"]
        gone = times["max"] < judgments["time"].quantile(LATE_IN_LOG)
        return gone & (stay < SHORT_STAY * stay.quantile(0.9))
    # Without a clock, stopping shows only against a quota that most raters met.
    done = judgments.groupby("rater").size()
    quota = done.quantile(0.9)
    return done < SHORT_STAY * quota if done.median() >= 0.9 * quota else None


def measure_departures(log: Log, basis: str) -> Departures | None:
    """Welch's t over raters. None unless five left early and five stayed."""
    values = matches(log, basis)
    if values.empty or (early := left_early(log)) is None:
        return None
    judged = log.judgments.loc[values.index, ["rater", "item"]].assign(value=values)
    judged = judged[judged.duplicated("item", keep=False)]
    judged["excess"] = judged["value"] - judged.groupby("item")["value"].transform("mean")
    by_rater = judged.groupby("rater")
    raters = pd.DataFrame(
        {"value": by_rater["value"].mean(), "excess": by_rater["excess"].sum() / (by_rater.size() + DAMPING)}
    ).join(early.rename("early"), how="inner")
    left, stayed = raters[raters["early"]], raters[~raters["early"]]
    if min(len(left), len(stayed)) < SMALLEST_GROUP or raters["excess"].std() < 1e-9:
        return None
    summaries = [
        (side["excess"].mean(), max(side["excess"].std(), 1e-9), len(side)) for side in (left, stayed)
    ]
    test = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False, alternative="less")
    return Departures(
        len(left), float(left["value"].mean()), float(stayed["value"].mean()), float(test.pvalue)
    )


def measure_convergence(log: Log) -> Effect | None:
    """The change in a rater's agreement with others from early in their career to late, net of time in the session."""
    if log.session_state is None:
        return None
    holding = ["raters"] if practice_is_inseparable(log) else ["raters", "session"]
    return estimate_shift(log, ["agreement"], "career", holding).effects.get("agreement")


DECLARED, MEASURED = "declared", "measured"
# One-sided. Together they keep false flags on a healthy panel under 5%.
DEPARTURES_ALPHA, CONVERGENCE_ALPHA = 0.03, 0.015
# Krippendorff (2004), Content Analysis: below this, not even a tentative conclusion should rest on the labels.
LOWEST_RELIABLE_ALPHA = 0.667


@dataclass(frozen=True)
class Sign:
    """One piece of evidence for a flag; or, with no flag, a remark on what could not be checked or settled."""

    flag: str | None
    source: str
    text: str


def find_signs(
    log: Log, declaration: Declaration, camps: Camps | None, representation: Representation | None
) -> tuple[Sign, ...]:
    signs: list[Sign] = []
    if declaration.paradigm == "evidence":
        signs += [*_declared_conformity(log, declaration), *_departures(log), *_convergence(log)]
    if declaration.paradigm == "authority":
        signs += _unrepresentative(declaration, representation)
    if camps is not None:
        signs += _voted_away(log, declaration, camps)
    paradigm, aggregation = declaration.paradigm, declaration.aggregation
    if paradigm and aggregation and aggregation not in PARADIGMS[paradigm]:
        text = f'aggregation = "{aggregation}" does not suit {paradigm}. The combined labels follow the paradigm.'
        signs.append(Sign(None, DECLARED, text))
    return tuple(signs)


def _declared_conformity(log: Log, declaration: Declaration) -> Iterator[Sign]:
    practices = {
        "Labels are settled by a gold answer, though a witness has no wrong answer.": declaration.aggregation
        == "gold",
        "Raters are scored against gold answers.": declaration.held_to_gold,
        "Raters who disagree with the rest are removed.": declaration.removes_dissenters,
    }
    yield from (Sign(EXTENSION_AS_EVIDENCE, DECLARED, text) for text, held in practices.items() if held)
    gold = len(matches(log, GOLD).index.intersection(log.tested.index))
    if gold and not (declaration.held_to_gold or declaration.aggregation == "gold"):
        text = (
            f"{gold:,} judgments have a gold answer. If raters are scored on it, declare held_to_gold = true."
        )
        yield Sign(None, MEASURED, text)


def _departures(log: Log) -> Iterator[Sign]:
    tested = {basis: found for basis in (OTHERS, GOLD) if (found := measure_departures(log, basis))}
    for basis, found in tested.items():
        if basis == OTHERS and log.kind == "ratings":
            did = f"were {100 * (1 - found.left):.0f} points from other raters, against {100 * (1 - found.stayed):.0f}"
        else:
            matched = "agreed with other raters" if basis == OTHERS else "matched gold"
            did = f"{matched} {found.left:.0%} of the time, against {found.stayed:.0%}"
        if (
            found.p * len(tested) < DEPARTURES_ALPHA
            and 100 * (found.stayed - found.left) >= log.settings.smallest_effect
        ):
            yield Sign(
                EXTENSION_AS_EVIDENCE,
                MEASURED,
                f"The {found.leavers:,} raters who stopped early {did} for those who stayed. "
                "The log does not show whether they left or were removed.",
            )


def _convergence(log: Log) -> Iterator[Sign]:
    effect, items = measure_convergence(log), f"{log.item_word}s"
    if effect is None:
        text = (
            "Whether raters come to agree over their careers could not be tested. "
            f"That takes times or an order, and three raters a {log.item_word}."
        )
        yield Sign(None, MEASURED, text)
    elif effect.p / 2 < CONVERGENCE_ALPHA and effect.estimate >= log.settings.smallest_effect:
        low, high = effect.interval()
        more = "more closely" if log.kind == "ratings" else "more often"
        text = (
            f"Late in their careers, raters agreed with others {effect.estimate:.1f} points {more} "
            f"than early on (95% interval {low:.1f} to {high:.1f})"
        )
        if effect.obstacle is None:
            yield Sign(
                EXTENSION_AS_EVIDENCE,
                MEASURED,
                f"{text}. Pressure would do that, and so could practice.",
            )
        else:
            yield Sign(
                None,
                MEASURED,
                f"{text}, but later {items} may just be easier. Give newcomers and veterans the same {items}.",
            )
    elif effect.obstacle is not None:
        text = (
            f"Newcomers and veterans seldom judge the same {items}, "
            f"so a change in agreement over careers cannot be told from a change in the {items}."
        )
        yield Sign(None, MEASURED, text)


def _unrepresentative(declaration: Declaration, representation: Representation | None) -> Iterator[Sign]:
    flag = AUTHORITY_WITHOUT_REPRESENTATION
    if not declaration.affected_groups:
        yield Sign(flag, DECLARED, "No affected groups are named (affected_groups).")
    elif representation is None:
        text = (
            "The log does not say which raters belong to the affected groups, so the panel could not be checked "
            "and the vote is unweighted. Log each rater's group under its declared name."
        )
        yield Sign(None, MEASURED, text)
    elif representation.far_in:
        yield Sign(flag, MEASURED, _shortfall(representation))
    if not (declaration.accountable or declaration.appeal):
        yield Sign(
            flag,
            DECLARED,
            "No one is named as accountable, and no way to appeal is declared (accountable, appeal).",
        )


def _shortfall(representation: Representation) -> str:
    """Only from the table, which keeps the 5-person rule."""
    table, measure = representation.table, representation.far_in
    text = "The panel is far from the declared population"
    absent = table.loc[table["raters"] == 0, "group"]
    if len(absent):
        return f"{text}: it has no rater from {', '.join(absent)}."
    short = table[(table["declared"] - table[measure] >= 0.05) & (table["group"] != POOLED)]
    if short.empty:
        return f"{text}, in groups too small to show."
    worst = short.loc[(short[measure] / short["declared"]).idxmin()]
    part = "raters" if measure == "seats" else "votes"
    return (
        f"{text}: {worst['group']} has {worst[measure]:.0%} of the {part}, "
        f"against a declared {worst['declared']:.0%}."
    )


def _voted_away(log: Log, declaration: Declaration, camps: Camps) -> Iterator[Sign]:
    paradigm, aggregation = declaration.paradigm, declaration.aggregation
    practices = {
        "The paradigm is extension, which counts disagreement as error.": paradigm == "extension",
        f"Labels are combined by {aggregation}, which keeps one answer a {log.item_word}.": aggregation
        in ("gold", "majority")
        or (aggregation == "vote" and paradigm != "authority"),
        "Raters who disagree with the rest are removed.": declaration.removes_dissenters,
    }
    flag = EVIDENCE_AS_EXTENSION if any(practices.values()) else None
    yield from (Sign(flag, DECLARED, text) for text, held in practices.items() if held)
    sizes = f" ({camps.raters[0]:,} and {camps.raters[1]:,} raters)" if camps.raters else ""
    who = (
        f'Raters whose {camps.column} is "{camps.group}" and the rest form two camps'
        if camps.column
        else f"Judging by their choices, raters can be split into two camps{sizes}"
    )
    within, across = camps.agreement_within, camps.agreement_across
    if log.kind == "ratings":
        alike = f"Two raters' ratings correlate {within:.2f} within a camp and {across:z.2f} across"
        overruled = f"The mean of all is {100 * OVERRULED:.0f} points or more from the smaller camp's"
    else:
        alike = f"Two raters agree {within:.0%} of the time within a camp and {across:.0%} across"
        overruled = "A majority vote flips the smaller camp's label"
    yield Sign(
        flag,
        MEASURED,
        f"{who}. {alike}, which differences in accuracy do not explain. {overruled} on {camps.flipped:,} of the "
        f"{camps.pairs:,} {log.item_word}s that both judged; a random group as large would lose about "
        f"{camps.flipped_by_chance:,}.",
    )


def find_doubt(log: Log, declaration: Declaration, reliability: Reliability) -> str | None:
    """Why an extension dimension's labels may not apply one standard, flag or no flag."""
    if declaration.paradigm != "extension":
        return None
    alpha = reliability.alpha if reliability.shared_pairs >= FEWEST_SHARED else None
    if alpha is None and reliability.gold_accuracy is None:
        return (
            f"Nothing shows that raters apply one standard: their agreement could not be measured. Give more "
            f"{log.item_word}s a second rater, or a gold answer."
        )
    if alpha is not None and alpha < LOWEST_RELIABLE_ALPHA:
        return (
            f"Raters agree too little to be applying one standard: alpha is {alpha:.2f}, and "
            f"{LOWEST_RELIABLE_ALPHA} is the usual minimum. Make the guideline clearer, or declare this "
            "dimension to be evidence."
        )
    return None
