"""The three ways in which a dimension's treatment can contradict what its raters are for."""

from collections.abc import Iterator
from dataclasses import dataclass

from audit_helpers.measuring.disclosure import POOLED
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms import summary
from audit_helpers.paradigms.camps import Camps
from audit_helpers.paradigms.conformity import measure_convergence, measure_departures
from audit_helpers.paradigms.declarations import PARADIGMS, Declaration
from audit_helpers.paradigms.reliability import GOLD, OTHERS, matches
from audit_helpers.paradigms.representation import Representation

DECLARED, MEASURED = "declared", "measured"
# One-sided. Together they keep false flags on a healthy panel under 5%.
DEPARTURES_ALPHA, CONVERGENCE_ALPHA = 0.03, 0.015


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
        signs += _voted_away(declaration, camps)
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
    yield from (
        Sign(summary.EXTENSION_AS_EVIDENCE, DECLARED, text) for text, held in practices.items() if held
    )
    gold = len(matches(log, GOLD).index.intersection(log.tested.index))
    if gold and not (declaration.held_to_gold or declaration.aggregation == "gold"):
        text = (
            f"{gold:,} judgments have a gold answer. If raters are scored on it, declare held_to_gold = true."
        )
        yield Sign(None, MEASURED, text)


def _departures(log: Log) -> Iterator[Sign]:
    bases = {"agreed with other raters": OTHERS, "matched gold": GOLD}
    tested = {did: found for did, basis in bases.items() if (found := measure_departures(log, basis))}
    for did, found in tested.items():
        if (
            found.p * len(tested) < DEPARTURES_ALPHA
            and 100 * (found.stayed - found.left) >= log.settings.smallest_effect
        ):
            yield Sign(
                summary.EXTENSION_AS_EVIDENCE,
                MEASURED,
                f"The {found.leavers:,} raters who stopped early {did} {found.left:.0%} of the time, against "
                f"{found.stayed:.0%} for those who stayed. The log does not show whether they left or were removed.",
            )


def _convergence(log: Log) -> Iterator[Sign]:
    effect = measure_convergence(log)
    if effect is None:
        text = (
            "Whether raters come to agree over their careers could not be tested. "
            "That takes times or an order, and three raters a pair."
        )
        yield Sign(None, MEASURED, text)
    elif effect.p / 2 < CONVERGENCE_ALPHA and effect.estimate >= log.settings.smallest_effect:
        low, high = effect.interval()
        text = (
            f"Late in their careers, raters agreed with others {effect.estimate:.1f} points more often "
            f"than early on (95% interval {low:.1f} to {high:.1f})"
        )
        if effect.obstacle is None:
            yield Sign(
                summary.EXTENSION_AS_EVIDENCE,
                MEASURED,
                f"{text}. Pressure would do that, and so could practice.",
            )
        else:
            yield Sign(
                None,
                MEASURED,
                f"{text}, but later pairs may just be easier. Give newcomers and veterans the same pairs.",
            )
    elif effect.obstacle is not None:
        text = (
            "Newcomers and veterans seldom judge the same pairs, "
            "so a change in agreement over careers cannot be told from a change in the pairs."
        )
        yield Sign(None, MEASURED, text)


def _unrepresentative(declaration: Declaration, representation: Representation | None) -> Iterator[Sign]:
    flag = summary.AUTHORITY_WITHOUT_REPRESENTATION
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


def _voted_away(declaration: Declaration, camps: Camps) -> Iterator[Sign]:
    paradigm, aggregation = declaration.paradigm, declaration.aggregation
    practices = {
        "The paradigm is extension, which counts disagreement as error.": paradigm == "extension",
        f"Labels are combined by {aggregation}, which keeps one answer a pair.": aggregation
        in ("gold", "majority")
        or (aggregation == "vote" and paradigm != "authority"),
        "Raters who disagree with the rest are removed.": declaration.removes_dissenters,
    }
    flag = summary.EVIDENCE_AS_EXTENSION if any(practices.values()) else None
    yield from (Sign(flag, DECLARED, text) for text, held in practices.items() if held)
    sizes = f" ({camps.raters[0]:,} and {camps.raters[1]:,} raters)" if camps.raters else ""
    who = (
        f'Raters whose {camps.column} is "{camps.group}" and the rest form two camps'
        if camps.column
        else f"Judging by their choices, raters can be split into two camps{sizes}"
    )
    yield Sign(
        flag,
        MEASURED,
        f"{who}. Two raters agree {camps.agreement_within:.0%} of the time within a camp and "
        f"{camps.agreement_across:.0%} across, which differences in accuracy do not explain. A majority vote "
        f"flips the smaller camp's label on {camps.flipped:,} of the {camps.pairs:,} pairs that both judged; "
        f"a random group as large would lose about {camps.flipped_by_chance:,}.",
    )
