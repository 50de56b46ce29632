"""Do late raters less often give a known answer: the gold choice, or the response closer to a reference?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.estimating.curve import estimate_curve
from audit_helpers.estimating.reward import Embedder
from audit_helpers.estimating.shift import estimate_shift
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms.reliability import GOLD, matches
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Finding
from audit_helpers.predictions.judging import judge, not_testable

ON_GOLD, CLOSER = "accuracy on gold", "closeness to the reference"
BEHAVIOUR = {ON_GOLD: "gave the gold choice", CLOSER: "chose the response closer to the reference"}
# Two responses whose cosines with the reference differ by less are equally close.
SMALLEST_GAP = 0.02
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"


@dataclass(frozen=True, eq=False)
class ReferenceCheck:
    dimension: str
    measure: str
    judgments: int
    rate: float
    """The share of those judgments that gave the known answer."""
    finding: Finding
    """Its members are the changes along the session and along each state measure."""
    curve: pd.DataFrame


def check_gold(logs: Iterable[Log], smallest_effect: float) -> list[ReferenceCheck]:
    """A check for each dimension that has gold choices. Verdicts allow for their number."""
    with_gold = [(log, values) for log in logs if len(values := matches(log, GOLD))]
    return [
        _against_state(log, ON_GOLD, values, smallest_effect, len(with_gold)) for log, values in with_gold
    ]


def check_reference(log: Log, smallest_effect: float, embed: Embedder | None = None) -> list[ReferenceCheck]:
    """One check, or none if no response is closer to its reference than its rival. A tie counts a half."""
    if "reference" not in log.pairs or "pair_key" not in log.tested:
        return []
    pairs = log.pairs[log.pairs["reference"] != ""]
    if pairs.empty:
        return []
    gap = pd.Series(closeness_gap(pairs, embed), pairs["pair_key"])
    closer = log.tested["pair_key"].map(np.sign(gap[gap.abs() >= SMALLEST_GAP]))
    values = (0.5 + (log.tested["first"] - 0.5) * closer).dropna()
    return [_against_state(log, CLOSER, values, smallest_effect)] if len(values) else []


def closeness_gap(pairs: pd.DataFrame, embed: Embedder | None = None) -> np.ndarray:
    """The first response's cosine with the reference, minus the second's: of TF-IDF vectors, or of `embed`'s."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics.pairwise import paired_cosine_distances

    codes, distinct = pd.factorize(pd.concat([pairs[name] for name in ("first", "second", "reference")]))
    texts: Sequence[str] = list(distinct)
    if embed is not None:
        vectors = embed(texts)
    else:
        try:
            vectors = TfidfVectorizer(token_pattern=_WORD, sublinear_tf=True).fit_transform(texts)
        except ValueError:  # no text holds a word
            return np.zeros(len(pairs))
    first, second, reference = (vectors[rows] for rows in codes.reshape(3, -1))
    gap = paired_cosine_distances(second, reference) - paired_cosine_distances(first, reference)
    # A text without a word has no direction, and so no distance.
    has_words = np.asarray(abs(vectors).sum(axis=1)).ravel() > 0
    return np.where(has_words[codes].reshape(3, -1).all(axis=0), gap, 0.0)


def _against_state(
    log: Log, measure: str, values: pd.Series, smallest_effect: float, looks: int = 1
) -> ReferenceCheck:
    known = replace(
        log, every_dimension=log.judgments.loc[values.index].assign(left_out="", **{measure: values})
    )
    # Guessing is not held fixed: it is one of the ways in which a tired rater misses.
    holding = ("raters", "practice", "session")
    shifts = [
        estimate_shift(known, [measure], state, holding) for state in ("session", *known.state_measures)
    ]
    effects = [shift.effects[measure] for shift in shifts if shift.effects]
    if effects:
        # `judge` allows for the size of its family, so each effect stands in it once for each dimension tried.
        finding = judge(
            measure,
            known,
            effects * looks,
            smallest_effect,
            measure,
            None,
            lambda member: wording.change(member).replace(wording.behaviour(measure), BEHAVIOUR[measure]),
        )
        finding = replace(finding, members=finding.members[: len(effects)])
    else:
        finding = not_testable(measure, shifts[0].missing[measure], known)
    curve = estimate_curve(known, measure, finding.state or "session", 5, holding)
    return ReferenceCheck(log.dimension, measure, len(values), float(values.mean()), finding, curve)


def reference_table(checks: Sequence[ReferenceCheck]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: getattr(check, name) for name in ("dimension", "measure", "judgments", "rate")}
        | {"state": m.state, "verdict": m.verdict, "estimate": m.estimate, "low": m.ci[0], "high": m.ci[1]}
        | {"p": m.p, "design": m.design}
        for check in checks
        for m in check.finding.members
    )
