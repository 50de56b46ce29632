"""Review each dimension under its declared paradigm, combine its labels to match, and lay that out as tables."""

import hmac
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.tables import SHARE_FOR_A, turned
from audit_helpers.paradigms.camps import Camps, find_camps
from audit_helpers.paradigms.flags import MEANINGS, Sign, check_paradigm
from audit_helpers.paradigms.panel import Representation, measure_representation
from audit_helpers.parallel import LARGE_LOG
from audit_helpers.quality.consensus import find_consensus
from audit_helpers.quality.declarations import Declaration, declaration_of
from audit_helpers.quality.reliability import (
    FEWEST_SHARED,
    GOLD,
    OTHERS,
    THEMSELVES,
    Reliability,
    combine,
    first_looks,
    gold_by_item,
    matches,
    measure_reliability,
    on_the_scale,
    shrunk_means,
)

# Gold stands for a rater's quality only if the typical rater met this many gold pairs.
FEWEST_GOLD = 5
MOST_BANDS = 10
# Krippendorff (2004), Content Analysis: below this, not even a tentative conclusion should rest on the labels.
LOWEST_RELIABLE_ALPHA = 0.667
# Two mean ratings are different labels if they are this share of the scale apart.
DIFFERENT_MEANS = 0.05
# Nobody's vote weighs nothing, or against itself.
LIGHTEST = 0.05
# Not a setting or a parameter: both are copied into the results.
KEY_VARIABLE = "RATER_AUDIT_KEY"
SHORTEST_KEY = 16


@dataclass(frozen=True, eq=False)
class RoleReview:
    """One dimension, which is the primary one of `log`, held against what was declared of it."""

    log: Log
    declaration: Declaration
    camps: Camps | None
    representation: Representation | None
    reliability: Reliability
    signs: list[Sign]
    remarks: list[str]

    @property
    def flags(self) -> list[str]:
        return [flag for flag in MEANINGS if any(sign.flag == flag for sign in self.signs)]

    @property
    def doubt(self) -> str | None:
        """Why an extension dimension's labels may not apply one standard, flag or no flag."""
        if self.declaration.paradigm != "extension":
            return None
        alpha = self.reliability.alpha if self.reliability.shared_pairs >= FEWEST_SHARED else None
        if alpha is None and self.reliability.gold_accuracy is None:
            return (
                "Nothing shows that raters apply one standard: their agreement could not be measured. Give more "
                f"{self.log.item_word}s a second rater, or a gold answer."
            )
        if alpha is not None and alpha < LOWEST_RELIABLE_ALPHA:
            return (
                f"Raters agree too little to be applying one standard: alpha is {alpha:.2f}, and "
                f"{LOWEST_RELIABLE_ALPHA} is the usual minimum. Make the guideline clearer, or declare this "
                "dimension to be evidence."
            )
        return None

    @cached_property
    def basis(self) -> str | None:
        """What a rater is measured against. A witness answers only to themselves, and a representative to no score."""
        if not self.declaration.has_one_right_answer:
            return THEMSELVES if self.declaration.paradigm == "evidence" else None
        rater = self.log.judgments["rater"]
        met = matches(self.log, GOLD).reindex(rater.index).groupby(rater).count()
        return GOLD if met.median() >= FEWEST_GOLD else OTHERS

    @cached_property
    def by_rater(self) -> pd.Series:
        """Reliability, by rater number. Raters with nothing to go by are absent."""
        values = matches(self.log, self.basis)
        return shrunk_means(values, self.log.judgments.loc[values.index, "rater"])

    @property
    def bands(self) -> pd.DataFrame:
        """Reliability, lowest first, in equal bands of at least five raters."""
        count = min(len(self.by_rater) // SMALLEST_GROUP, MOST_BANDS)
        bands = np.array_split(np.sort(self.by_rater), count) if count >= 2 else []
        rows = [(number, len(band), band.mean()) for number, band in enumerate(bands, 1)]
        return pd.DataFrame(rows, columns=["band", "raters", "reliability"])

    @cached_property
    def weights(self) -> pd.Series:
        """By rater number: their weight in the consensus, with a mean of 1."""
        weights = find_consensus(self.log).weights.clip(lower=LIGHTEST)
        return (weights / weights.mean()).reindex(np.unique(self.log.judgments["rater"]), fill_value=1.0)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """A row an item, from each rater's first look. A label is the share for a, or a place on the scale.

        Columns: `raters`; whether they `split`; the unweighted label, `majority`; `gold`; the label under
        `extension`, `evidence` and `authority`; and for pairs each answer's share, or for ratings `sd`.
        """
        log, looks = self.log, first_looks(self.log.judgments)
        item = looks["item"].to_numpy()
        given = for_a(log, looks.set_index("item")["first"])
        by_item = given.groupby(item)
        labels = by_item.agg(raters="size", evidence="mean", sd="std")
        labels["split"] = by_item.min() < by_item.max()
        if log.kind == "pairs":
            for choice, share in SHARE_FOR_A.items():
                labels[f"share_{choice}"] = (given == share).groupby(item).mean()
        weights = {
            "majority": None,
            "extension": looks["rater"].map(self.weights) if self.declaration.quality_weights else None,
            "authority": self.representation.weights[looks.index] if self.representation else None,
        }
        for name, weight in weights.items():
            labels[name] = pd.Series(combine(log, item, given.to_numpy(), weight))
        labels["gold"] = for_a(log, gold_by_item(log).reindex(labels.index))
        return labels.assign(extension=labels["gold"].fillna(labels["extension"]))

    @property
    def counts(self) -> dict[str, int]:
        """Of all `pairs`: those whose raters `split`, and those where a paradigm's label is not the unweighted one."""

        def differing(one: str, other: str) -> int:
            return int(((self.labels[one] - self.labels[other]).abs() >= DIFFERENT_MEANS).sum())

        return {
            "pairs": len(self.labels),
            "split": int(self.labels["split"].sum()),
            "extension": differing("extension", "majority"),
            "authority": differing("authority", "majority"),
            "extension_from_authority": differing("extension", "authority"),
        }

    def to_dict(self) -> dict[str, object]:
        """The dimension's entry under `paradigms` in results.json."""
        return {
            "paradigm": self.declaration.paradigm,
            "reason": self.declaration.reason or None,
            "aggregation": self.declaration.aggregation,
            "flags": self.flags,
            "doubt": self.doubt,
            "evidence": [asdict(sign) for sign in self.signs],
            "remarks": self.remarks,
            "camps": asdict(self.camps) if self.camps else None,
            "reliability": asdict(self.reliability),
            "labels": self.counts,
        }


def review_log(log: Log) -> dict[str, RoleReview]:
    """Check each dimension against the paradigm declared for it, and combine its labels to match.

    Parameters
    ----------
    log : Log
        Its settings hold the [dimensions.NAME] tables. A dimension with none is reviewed under all three paradigms.
        One that under five raters answered is left out.

    Returns
    -------
    dict
        For each dimension, a `RoleReview` with its `flags`, `reliability` and `labels`.

    Examples
    --------
    >>> ah.paradigms.review_log(log)["overall"].flags
    []
    """
    log = log.ordinary()
    reviews = {}
    for name in log.dimensions:
        own = log.along(name)
        declared = declaration_of(own)
        if own.tested.empty:
            continue
        panel = measure_representation(own, declared) if declared.paradigm in ("authority", None) else None
        camps = find_camps(own)
        notes = list(check_paradigm(own, declared, camps, panel))
        signs = [note for note in notes if isinstance(note, Sign)]
        remarks = [note for note in notes if isinstance(note, str)]
        reviews[name] = RoleReview(own, declared, camps, panel, measure_reliability(own), signs, remarks)
    return reviews


def combined_labels(reviews: Mapping[str, RoleReview]) -> pd.DataFrame:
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
    return pd.concat([*map(_label_table, reviews.values())] or [pd.DataFrame()], ignore_index=True)


def _label_table(review: RoleReview) -> pd.DataFrame:
    """`label` is the declared paradigm's; evidence has no single label."""
    log, labels = review.log, review.labels
    paradigm = review.declaration.paradigm
    shown = _first_rows(log).loc[labels.index]
    table = shown.filter(["pair", "item"]).assign(raters=labels["raters"])
    table.insert(0, "dimension", log.dimension)
    if log.kind == "pairs":
        choices = {share: choice for choice, share in SHARE_FOR_A.items()}
        given = labels[["extension", "authority"]].replace(choices)
        table = table.join(labels.filter(like="share_"))
        table = table.assign(paradigm=paradigm, label=given.get(paradigm), p_a=labels.get(paradigm, np.nan))
    else:
        given = on_the_scale(log, labels[["extension", "authority", "evidence"]])
        table["mean"] = given.pop("evidence")
        table["sd"] = labels["sd"] * np.ptp(log.reading.scales[log.dimension])
        table = table.assign(paradigm=paradigm, label=given.get(paradigm))
    for name in given:
        table[f"label_if_{name}"] = None if paradigm else given[name]
    return table.assign(first_judgment=shown["first_judgment"]).round(4)


@once_per_log
def _first_rows(log: Log) -> pd.DataFrame:
    """By item number: its first row in the log, which decides what the tables call a and b."""
    wanted = "^(item|item_name|side|pair_key|(model|authenticity)_(first|second))$"
    rows = log.ordinary().every_dimension.filter(regex=wanted).sort_index().drop_duplicates("item")
    rows = rows.assign(pair=rows["item"] + 1, first_judgment=rows.index + 1).set_index("item").sort_index()
    return rows.rename_axis(None).rename(columns={"item_name": "item"})


def for_a(log: Log, first: pd.Series) -> pd.Series:
    """Labels by item number, turned from the item's first response to the one that the tables call a."""
    return first.where(_first_rows(log)["side"][first.index].to_numpy() > 0, 1 - first)


def pair_table(log: Log) -> pd.DataFrame:
    """What each `pair` number of the combined labels stands for.

    Parameters
    ----------
    log : Log

    Returns
    -------
    DataFrame
        A row an item: your id, its models, your own scores and its texts, as far as the log has them.
        Ids may name raters, so keep it as private as the log.

    Examples
    --------
    >>> ah.paradigms.pair_table(log)["pair"].is_unique
    True
    """
    shown = _first_rows(log)
    if "pair_key" in shown and len(log.pairs):
        texts = log.pairs.rename(columns={"first": "response_first", "second": "response_second"})
        shown = shown.join(texts.set_index("pair_key"), on="pair_key")
    table = shown.filter(["pair", "first_judgment", "item", "prompt"])
    for name in ("response", "model") if log.built_in_score else ("response", "model", "authenticity"):
        if f"{name}_first" in shown:
            a, b = turned(shown["side"], shown[f"{name}_first"], shown[f"{name}_second"])
            table = table.assign(**({name: a} if log.kind == "ratings" else {f"{name}_a": a, f"{name}_b": b}))
    return table


def pair_table_if_asked(reviews: Mapping[str, RoleReview], asked: bool | str = False) -> pd.DataFrame | None:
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
    for review in reviews.values():
        is_asked = _as_switch("pair_table", asked) or review.declaration.pair_table
        if is_asked or len(review.log.every_dimension) <= LARGE_LOG:
            return pair_table(review.log)
    return None


def _as_switch(name: str, value: bool | str) -> bool:
    """A notebook's true-or-false parameter, which papermill may pass as text."""
    if str(value).lower() not in ("true", "false"):
        raise InputError(f"{name} is {value!r}, but must be True or False.")
    return str(value).lower() == "true"


def reliability_table(reviews: Mapping[str, RoleReview]) -> pd.DataFrame:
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
        {"dimension": name, "paradigm": r.declaration.paradigm, **asdict(r.reliability), "kind": r.log.kind}
        for name, r in reviews.items()
    )


def band_table(reviews: Mapping[str, RoleReview]) -> pd.DataFrame:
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


def rater_table_if_asked(
    reviews: Mapping[str, RoleReview], every_dimension: bool = False
) -> pd.DataFrame | None:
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
    every = _as_switch("per_rater_table", every_dimension)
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


def _rows(review: RoleReview, key: bytes) -> pd.DataFrame:
    log, declared = review.log, review.declaration
    counts = log.judgments.groupby("rater").size()
    ids = (str(log.rater_ids[rater]).encode(errors="replace") for rater in counts.index)
    columns = {
        "dimension": log.dimension,
        "pseudonym": [f"p-{hmac.digest(key, name, 'sha256').hex()[:16]}" for name in ids],
        "judgments": counts,
        "measured_against": review.basis,
        "reliability": review.by_rater,
        "weight": review.weights if declared.paradigm == "extension" and declared.quality_weights else np.nan,
    }
    # Raters are numbered in the order of their ids, which the order of the rows would give away.
    return pd.DataFrame(columns, counts.index).sort_values("pseudonym").round(3)
