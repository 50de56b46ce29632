"""A row for each rater, on request, under names that only the key's holder can trace."""

import hashlib
import hmac
import os
from collections.abc import Mapping

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.paradigms.declarations import as_switch
from audit_helpers.paradigms.reliability import quality_weights, rater_reliability
from audit_helpers.paradigms.review import Review

# Not a setting or a parameter: both are copied into the results.
KEY_VARIABLE = "RATER_AUDIT_KEY"
SHORTEST_KEY = 16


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


rater_table = rater_table_if_asked  # Its name in copied notebooks.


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
        reliability=rater_reliability(log, review.basis) if review.basis else float("nan"),
        weight=quality_weights(log) if weighted else float("nan"),
    )
    # Raters are numbered in the order of their ids, which the order of the rows would give away.
    return table.sort_values("pseudonym").round(3)
