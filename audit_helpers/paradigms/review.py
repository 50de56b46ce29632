"""Review each dimension under its declared paradigm."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from audit_helpers.log.log import Log
from audit_helpers.paradigms import summary
from audit_helpers.paradigms.camps import Camps, find_camps, missing_for_camps
from audit_helpers.paradigms.combining import combine_labels, count_differences, label_table, pair_table
from audit_helpers.paradigms.declarations import Declaration, as_switch, read_declarations
from audit_helpers.paradigms.flags import MEASURED, Sign, find_doubt, find_signs
from audit_helpers.paradigms.reliability import (
    Reliability,
    measure_reliability,
    quality_basis,
    rater_reliability,
    reliability_bands,
)
from audit_helpers.paradigms.representation import Representation, measure_representation
from audit_helpers.parallel import LARGE_LOG


@dataclass(frozen=True, eq=False)
class Review:
    log: Log
    """With the reviewed dimension as its primary one."""
    declaration: Declaration
    signs: tuple[Sign, ...]
    camps: Camps | None
    representation: Representation | None
    reliability: Reliability
    basis: str | None
    """What each rater's reliability is measured against."""
    bands: pd.DataFrame
    labels: pd.DataFrame
    doubt: str | None = None
    """Why the labels may not serve the paradigm, though that is none of the three flags."""

    @property
    def flags(self) -> list[str]:
        return [flag for flag in summary.MEANINGS if any(sign.flag == flag for sign in self.signs)]

    def to_dict(self) -> dict[str, Any]:
        """The dimension's entry under `paradigms` in results.json."""
        return {
            "paradigm": self.declaration.paradigm,
            "reason": self.declaration.reason or None,
            "aggregation": self.declaration.aggregation,
            "flags": self.flags,
            "doubt": self.doubt,
            "evidence": [asdict(sign) for sign in self.signs if sign.flag],
            "remarks": [sign.text for sign in self.signs if not sign.flag],
            "camps": asdict(self.camps) if self.camps else None,
            "reliability": asdict(self.reliability),
            "labels": count_differences(self.labels),
        }


def review_log(log: Log) -> dict[str, Review]:
    """Check each dimension against the paradigm declared for it, and combine its labels to match.

    Parameters
    ----------
    log : Log
        Its settings hold the [dimensions.NAME] tables. A dimension with none is reviewed under all three paradigms.

    Returns
    -------
    dict
        For each dimension, a `Review` with its `flags`, `reliability` and `labels`.

    Examples
    --------
    >>> ah.paradigms.review_log(log)["overall"].flags
    []
    """
    declarations = read_declarations(log.settings.dimensions, log.dimensions)
    return {name: review_dimension(log, name, declared) for name, declared in declarations.items()}


def review_dimension(log: Log, dimension: str, declaration: Declaration) -> Review:
    log = log.along(dimension)
    votes = declaration.paradigm in ("authority", None)
    representation = measure_representation(log, declaration) if votes else None
    camps = find_camps(log)
    signs = find_signs(log, declaration, camps, representation)
    if missing := missing_for_camps(log):
        signs += (Sign(None, MEASURED, missing),)
    basis = quality_basis(log, declaration.paradigm)
    bands = reliability_bands(rater_reliability(log, basis) if basis else pd.Series(dtype=float))
    labels = combine_labels(log, declaration, representation.weights if representation else None)
    if "gold" in log.judgments:
        with_gold = log.judgments.dropna(subset="gold")["item"].nunique()
        if unused := with_gold - labels["gold"].count():
            text = (
                f"Gold contradicts itself on {unused:,} of its {with_gold:,} {log.item_word}s, and decides no "
                "label there. Gold must agree across an item's rows, with sides as each row showed them."
            )
            signs += (Sign(None, MEASURED, text),)
    reliability = measure_reliability(log)
    return Review(
        log=log,
        declaration=declaration,
        signs=signs,
        camps=camps,
        representation=representation,
        reliability=reliability,
        basis=basis,
        bands=bands,
        labels=labels,
        doubt=find_doubt(log, declaration, reliability),
    )


def combined_labels(reviews: Mapping[str, Review]) -> pd.DataFrame:
    """Each item's label under its dimension's paradigm.

    Parameters
    ----------
    reviews : dict
        From `review_log`.

    Returns
    -------
    DataFrame
        A row a dimension and item, with the columns in docs/paradigms.md. It holds your item ids, so keep it
        as private as the log.

    Examples
    --------
    >>> labels = ah.paradigms.combined_labels(ah.paradigms.review_log(log))
    >>> bool(labels["share_a"].between(0, 1).all())
    True
    """
    tables = [label_table(r.log, r.labels, r.declaration.paradigm) for r in reviews.values()]
    return pd.concat(tables, ignore_index=True)


def pair_table_if_asked(reviews: Mapping[str, Review], asked: bool | str = False) -> pd.DataFrame | None:
    """Build `pair_table`. For a log of over 200,000 judgments, where that is slow, only on request.

    Parameters
    ----------
    reviews : dict
        From `review_log`.
    asked : bool
        Build it for a large log, even if no dimension declares `pair_table = true`.

    Returns
    -------
    DataFrame or None

    Examples
    --------
    >>> ah.paradigms.pair_table_if_asked(ah.paradigms.review_log(log)) is None
    False
    """
    log = next(iter(reviews.values())).log
    is_asked = as_switch("pair_table", asked) or any(
        review.declaration.pair_table for review in reviews.values()
    )
    if is_asked or len(log.every_dimension) <= LARGE_LOG:
        return pair_table(log)
    return None


def reliability_table(reviews: Mapping[str, Review]) -> pd.DataFrame:
    """How far raters match each other, themselves and gold.

    Parameters
    ----------
    reviews : dict
        From `review_log`.

    Returns
    -------
    DataFrame
        A row a dimension. `agreement`, `retest` and `gold_accuracy` run from 0 to 1, and `alpha` is Krippendorff's.

    Examples
    --------
    >>> ah.paradigms.reliability_table(ah.paradigms.review_log(log))["dimension"].tolist()
    ['overall']
    """
    return pd.DataFrame(
        {
            "dimension": name,
            "paradigm": review.declaration.paradigm,
            **asdict(review.reliability),
            "kind": review.log.kind,
        }
        for name, review in reviews.items()
    )


def band_table(reviews: Mapping[str, Review]) -> pd.DataFrame:
    """Raters' reliability, from lowest to highest, in bands of five raters or more.

    Parameters
    ----------
    reviews : dict
        From `review_log`.

    Returns
    -------
    DataFrame
        A row a dimension and band.

    Examples
    --------
    >>> bands = ah.paradigms.band_table(ah.paradigms.review_log(log))
    >>> bool(bands["raters"].min() >= 5)
    True
    """
    tables = [r.bands.assign(dimension=name, measured_against=r.basis) for name, r in reviews.items()]
    return pd.concat(tables)[["dimension", "measured_against", "band", "raters", "reliability"]]
