"""Do late raters less often give a known answer: the gold choice, or the response closer to a reference?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.curve import estimate_curve
from audit_helpers.design.question import log_for_measure
from audit_helpers.design.shift import estimate_shift, separate_from_hour
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding, Member
from audit_helpers.findings.reward import Embedder, sentence_embedder
from audit_helpers.findings.verdict import judge, not_testable
from audit_helpers.log.log import Log
from audit_helpers.log.states import SESSION, STATE_MEASURES
from audit_helpers.quality.reliability import GOLD, matches, mean_if_shareable

ON_GOLD, CLOSER = "accuracy on gold", "closeness to the reference"
BEHAVIOUR = {ON_GOLD: "gave the gold answer", CLOSER: "chose the response closer to the reference"}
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

    @property
    def is_in_changes(self) -> bool:
        """Gold along the session is a row of the table of changes, whose verdict is the one to report."""
        return self.measure == ON_GOLD and self.finding.state not in STATE_MEASURES


def check_known_answers(log: Log, smallest_effect: float | None = None) -> list[ReferenceCheck]:
    """Test whether late or stressed raters less often give the gold answer, or the response closer to a reference.

    Parameters
    ----------
    log : Log
        Gold is checked in every dimension that has it, and references in the primary one.
    smallest_effect : float, optional
        In points; by default, the log's setting.

    Returns
    -------
    list of ReferenceCheck
        Each has its base `rate`, `finding` and `curve`. It is empty if the log has no known answers.

    Examples
    --------
    >>> ah.paradigms.check_known_answers(log)
    []
    """
    smallest = log.settings.smallest_effect if smallest_effect is None else smallest_effect
    model = log.settings.embedding_model
    on_gold = check_gold([log.along(name) for name in log.dimensions], smallest)
    return on_gold + check_reference(log, smallest, sentence_embedder(model) if model else None)


def check_gold(logs: Iterable[Log], smallest_effect: float) -> list[ReferenceCheck]:
    """A check for each dimension that has gold answers. Verdicts allow for their number."""
    with_gold = [(log, values) for log in logs if len(values := matches(log, GOLD))]
    return [
        _against_state(
            log_for_measure(log, "gold", None)[0],
            "gold",
            ON_GOLD,
            values,
            smallest_effect,
            looks=len(with_gold),
        )
        for log, values in with_gold
        if mean_if_shareable(log, values) is not None
    ]


def check_reference(log: Log, smallest_effect: float, embed: Embedder | None = None) -> list[ReferenceCheck]:
    """One check, or none if no response is closer to its reference than its rival. A tie counts a half."""
    if log.kind != "pairs" or "reference" not in log.pairs or "pair_key" not in log.tested:
        return []
    pairs = log.pairs[log.pairs["reference"] != ""]
    if pairs.empty:
        return []
    gap = pd.Series(closeness_gap(pairs, embed), pairs["pair_key"])
    closer = log.tested["pair_key"].map(np.sign(gap[gap.abs() >= SMALLEST_GAP]))
    values = (0.5 + (log.tested["first"] - 0.5) * closer).dropna()
    if mean_if_shareable(log, values) is None:
        return []
    known = log.keeping(pd.Series(log.judgments.index.isin(values.index), log.judgments.index))
    return [
        _against_state(known.assign(**{CLOSER: values.to_numpy()}), CLOSER, CLOSER, values, smallest_effect)
    ]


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
    log: Log, measure: str, label: str, values: pd.Series, smallest_effect: float, looks: int = 1
) -> ReferenceCheck:
    """`measure` is the name that `estimate_shift` knows, and `label` the one in the report."""
    shifts = [separate_from_hour(log, estimate_shift(log, measure))]
    shifts += [estimate_shift(log, measure, state) for state in log.state_measures]
    effects = [shift.effects[measure] for shift in shifts if shift.effects]

    def sentence(member: Member) -> str:
        return wording.change(replace(member, behaviour=BEHAVIOUR[label]))

    if effects:
        # `judge` allows for the size of its family, so each effect stands in it once for each dimension tried.
        finding = judge(label, log, effects * looks, smallest_effect, subject=label, sentence=sentence)
        finding = replace(finding, members=finding.members[: len(effects)])
    else:
        finding = not_testable(label, shifts[0].missing[measure], log)
    return ReferenceCheck(
        dimension=log.dimension,
        measure=label,
        judgments=len(values),
        rate=float(values.mean()),
        finding=finding,
        curve=estimate_curve(log, measure, finding.state or SESSION, bins=5),
    )


def reference_table(checks: Sequence[ReferenceCheck]) -> pd.DataFrame:
    """Lay the checks of known answers out as a table.

    Parameters
    ----------
    checks : list of ReferenceCheck
        From `check_known_answers`.

    Returns
    -------
    DataFrame
        A row a check and state. `low` to `high` is the 95% interval of its `estimate`, in points.

    Examples
    --------
    >>> ah.paradigms.reference_table(ah.paradigms.check_known_answers(log)).empty
    True
    """
    return pd.DataFrame(
        {name: getattr(check, name) for name in ("dimension", "measure", "judgments", "rate")}
        | {"state": m.state, "verdict": m.verdict, "estimate": m.estimate}
        | dict(zip(("low", "high"), m.interval or m.ci, strict=True))
        | {"p": m.p, "design": m.design}
        for check in checks
        for m in check.finding.members
    )
