"""Do late raters less often give a known answer: the gold choice, or the response closer to a reference?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.curve import estimate_curve
from audit_helpers.design.question import gold_only
from audit_helpers.design.shift import estimate_shift, separate_from_hour
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import Finding, Hypothesis
from audit_helpers.findings.reward import sentence_embedder
from audit_helpers.findings.verdict import as_finding, not_testable
from audit_helpers.log.log import Log
from audit_helpers.log.states import SESSION, STATE_MEASURES
from audit_helpers.model.effect import Effect
from audit_helpers.quality.reliability import GOLD, matches, shareable_mean

ON_GOLD, CLOSER = "accuracy on gold", "closeness to the reference"
BEHAVIOUR = {ON_GOLD: "gave the gold answer", CLOSER: "chose the response closer to the reference"}
FIGURES = ["state", "verdict", "estimate", "low", "high", "p", "design"]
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


def check_known_answers(
    log: Log, smallest_effect: float | None = None, changes: Changes | None = None
) -> list[ReferenceCheck]:
    """Test whether late or stressed raters less often give the gold answer, or the response closer to a reference.

    Parameters
    ----------
    log : Log
        Gold is checked in every dimension that has it, and references in the primary one.
    smallest_effect : float, optional
        In points; by default, the log's setting.
    changes : Changes, optional
        Your own table of changes. Gold along the session has the verdict that it has there, or in the default one.

    Returns
    -------
    list of ReferenceCheck
        Each has its base `rate`, `finding` and `curve`. It is empty if the log has no known answers.

    Examples
    --------
    >>> ah.paradigms.check_known_answers(log)
    []
    """
    if smallest_effect not in (None, log.settings.smallest_effect):
        log = replace(log, settings=replace(log.settings, smallest_effect=smallest_effect))
    with_gold = {name: values for name in log.dimensions if len(values := matches(log.along(name), GOLD))}
    audited = Audit(log, {}, {name: {} for name in with_gold if name != log.dimension}, changes)
    checks = []
    for name, values in with_gold.items():
        if shareable_mean(log.along(name), values) is not None:
            overall = audited.changes_by_dimension[name].overall
            settled = next((member for member in overall if member.measure == "gold"), None)
            known = gold_only(log.along(name))
            checks.append(_against_state(known, "gold", values, len(with_gold), settled))
    closer = _chose_the_closer(log)
    if shareable_mean(log, closer) is not None:
        known = log.with_answers(log.answers.loc[closer.index]).assign(**{CLOSER: closer.to_numpy()})
        checks.append(_against_state(known, CLOSER, closer))
    return checks


def has_references(log: Log) -> bool:
    return "reference" in log.pairs and bool((log.pairs["reference"] != "").any())


def _chose_the_closer(log: Log) -> pd.Series:
    """For each judgment in which one response is closer to the reference. A tie counts a half."""
    if log.kind != "pairs" or not has_references(log):
        return pd.Series(dtype=float)
    pairs = log.pairs[log.pairs["reference"] != ""]
    gap = pd.Series(_closeness_gap(pairs, log.settings.embedding_model), pairs["pair_key"])
    closer = log.tested["pair_key"].map(np.sign(gap[gap.abs() >= SMALLEST_GAP]))
    return (0.5 + (log.tested["first"] - 0.5) * closer).dropna()


def _closeness_gap(pairs: pd.DataFrame, model: str | None) -> np.ndarray:
    """The first response's cosine with the reference, minus the second's: of TF-IDF vectors, or of a model's."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics.pairwise import paired_cosine_distances

    codes, texts = pd.factorize(pd.concat([pairs[name] for name in ("first", "second", "reference")]))
    if not any(re.search(_WORD, text) for text in texts):
        return np.zeros(len(pairs))
    by_words = TfidfVectorizer(token_pattern=_WORD, sublinear_tf=True)
    vectors = sentence_embedder(model)(texts) if model else by_words.fit_transform(texts)
    first, second, reference = (vectors[rows] for rows in codes.reshape(3, -1))
    gap = paired_cosine_distances(second, reference) - paired_cosine_distances(first, reference)
    # A text without a word has no direction, and so no distance.
    has_words = np.asarray(abs(vectors).sum(axis=1)).ravel() > 0
    return np.where(has_words[codes].reshape(3, -1).all(axis=0), gap, 0.0)


def _against_state(
    log: Log, measure: str, values: pd.Series, looks: int = 1, settled: Hypothesis | None = None
) -> ReferenceCheck:
    """`settled` is the change along the session, where the table of changes has already given it its verdict."""
    label = ON_GOLD if measure == "gold" else measure
    shifts = [] if settled else [separate_from_hour(log, estimate_shift(log, measure))]
    shifts += [estimate_shift(log, measure, state) for state in log.state_measures]
    effects = [shift.effects[measure] for shift in shifts if shift.effects]

    def worded(member: Hypothesis) -> Hypothesis:
        return replace(member, behaviour=BEHAVIOUR[label])

    def judged(family: list[Effect], subject: str) -> Finding:
        # `as_finding` allows for the size of its family, so each effect stands in it once for each dimension tried.
        smallest = log.settings.smallest_effect
        found = as_finding(
            label, log, family * looks, smallest, subject, sentence=lambda m: wording.change(worded(m))
        )
        return replace(found, members=found.members[: len(family)])

    findings = []
    if settled:
        alone = judged([settled.effect], label)
        summary = alone.summary if alone.verdict is settled.verdict else f"{wording.change(settled)}."
        findings.append(replace(alone, verdict=settled.verdict, summary=summary, members=(settled,)))
    if effects:
        findings.append(judged(effects, f"{label} with state" if settled else label))
    if findings:
        members = tuple(worded(member) for each in findings for member in each.members)
        finding = replace(min(findings, key=lambda each: (not each.supported, each.p)), members=members)
    else:
        finding = not_testable(label, shifts[0].missing[measure], log)
    curve = estimate_curve(log, measure, finding.state or SESSION, bins=5)
    return ReferenceCheck(log.dimension, label, len(values), float(values.mean()), finding, curve)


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
    rows = [
        (check.dimension, check.measure, check.judgments, check.rate, *figures_of(member))
        for check in checks
        for member in check.finding.members
    ]
    return pd.DataFrame(rows, columns=["dimension", "measure", "judgments", "rate", *FIGURES])


def figures_of(member: Hypothesis) -> tuple[object, ...]:
    return member.state, member.verdict, member.estimate, *member.interval, member.p, member.design
