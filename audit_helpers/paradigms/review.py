"""Review each dimension under its declared paradigm, and lay the reviews out as tables."""

import hashlib
import hmac
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.paradigms.camps import Camps, find_camps, missing_for_camps
from audit_helpers.paradigms.combining import (
    combine_labels,
    count_differences,
    label_table,
    pair_table,
    quality_weights,
)
from audit_helpers.paradigms.declarations import Declaration, as_switch, read_declarations
from audit_helpers.paradigms.flags import MEANINGS, MEASURED, Sign, find_doubt, find_signs
from audit_helpers.paradigms.panel import Representation, measure_representation
from audit_helpers.parallel import LARGE_LOG
from audit_helpers.quality.reliability import (
    GOLD,
    OTHERS,
    THEMSELVES,
    Reliability,
    matches,
    measure_reliability,
    shrunk_means,
)

# Gold stands for a rater's quality only if the typical rater met this many gold pairs.
FEWEST_GOLD = 5
MOST_BANDS = 10
# Not a setting or a parameter: both are copied into the results.
KEY_VARIABLE = "RATER_AUDIT_KEY"
SHORTEST_KEY = 16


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
        return [flag for flag in MEANINGS if any(sign.flag == flag for sign in self.signs)]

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
        One that under five raters answered is left out.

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
    tested = {name: declared for name, declared in declarations.items() if not log.along(name).tested.empty}
    return {name: review_dimension(log, name, declared) for name, declared in tested.items()}


def review_dimension(log: Log, dimension: str, declaration: Declaration) -> Review:
    log = log.along(dimension)
    votes = declaration.paradigm in ("authority", None)
    representation = measure_representation(log, declaration) if votes else None
    camps = find_camps(log)
    signs = find_signs(log, declaration, camps, representation)
    if declaration.paradigm and (missing := missing_for_camps(log)):
        signs += (Sign(None, MEASURED, missing),)
    basis = quality_basis(log, declaration.paradigm)
    bands = reliability_bands(rater_reliability(log, basis))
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
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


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
    if not reviews:
        return None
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
    columns = ["dimension", "measured_against", "band", "raters", "reliability"]
    return pd.concat(tables or [pd.DataFrame()]).reindex(columns=columns)


def quality_basis(log: Log, paradigm: str | None) -> str | None:
    """What a rater is measured against. A witness answers only to themselves, and a representative to no score."""
    if paradigm in ("evidence", "authority"):
        return THEMSELVES if paradigm == "evidence" else None
    met = log.judgments.index.isin(matches(log, GOLD).index)
    typical = pd.Series(met).groupby(log.judgments["rater"].to_numpy()).sum().median()
    return GOLD if typical >= FEWEST_GOLD else OTHERS


def rater_reliability(log: Log, basis: str | None) -> pd.Series:
    """By rater number. Raters with nothing to go by are absent."""
    values = matches(log, basis) if basis else pd.Series(dtype=float)
    return shrunk_means(values, log.judgments.loc[values.index, "rater"])


def reliability_bands(reliability: pd.Series) -> pd.DataFrame:
    """The distribution, lowest first, in equal bands of at least five raters: `band`, `raters`, `reliability`."""
    count = min(len(reliability) // SMALLEST_GROUP, MOST_BANDS)
    bands = np.array_split(np.sort(reliability.to_numpy()), count) if count >= 2 else []
    rows = [(number, len(band), band.mean()) for number, band in enumerate(bands, 1)]
    return pd.DataFrame(rows, columns=["band", "raters", "reliability"])


def rater_table_if_asked(reviews: Mapping[str, Review], every_dimension: bool = False) -> pd.DataFrame | None:
    """Each rater's reliability, under a pseudonym keyed by the environment variable RATER_AUDIT_KEY.

    Parameters
    ----------
    reviews : dict
        From `review_log`.
    every_dimension : bool
        For all dimensions, and not only those that declare `per_rater_table`.

    Returns
    -------
    DataFrame or None
        `dimension`, `pseudonym`, `judgments`, `measured_against`, `reliability` and, for extension, `weight`.
        It holds no survey answer, state or group. None unless it was asked for.

    Examples
    --------
    >>> ah.paradigms.rater_table_if_asked(ah.paradigms.review_log(log)) is None
    True
    """
    every = as_switch("per_rater_table", every_dimension)
    asked = [review for review in reviews.values() if every or review.declaration.per_rater_table]
    if not asked:
        return None
    key = os.fsencode(os.environ.get(KEY_VARIABLE, ""))
    if len(key) < SHORTEST_KEY:
        raise InputError(
            f"A per-rater table needs a secret key for its pseudonyms. Set the environment variable "
            f"{KEY_VARIABLE} to {SHORTEST_KEY} or more random characters, and keep it apart from the report."
        )
    return pd.concat([_rows(review, key) for review in asked], ignore_index=True)


def _rows(review: Review, key: bytes) -> pd.DataFrame:
    log, declaration = review.log, review.declaration
    table = log.judgments.groupby("rater").size().to_frame("judgments")
    ids = (str(log.rater_ids[rater]).encode(errors="replace") for rater in table.index)
    table.insert(
        0, "pseudonym", [f"p-{hmac.new(key, name, hashlib.sha256).hexdigest()[:16]}" for name in ids]
    )
    table.insert(0, "dimension", log.dimension)
    weighted = declaration.paradigm == "extension" and declaration.quality_weights
    table = table.assign(
        measured_against=review.basis,
        reliability=rater_reliability(log, review.basis),
        weight=quality_weights(log) if weighted else float("nan"),
    )
    # Raters are numbered in the order of their ids, which the order of the rows would give away.
    return table.sort_values("pseudonym").round(3)
