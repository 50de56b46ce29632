"""Corrected labels as the table that `rater-audit correct` writes."""

from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

from audit_helpers.corrections.labels import Labels
from audit_helpers.corrections.trl import TrlPairs, require_texts, trl_pairs  # noqa: F401  (their released home)
from audit_helpers.log.items import SHARE_FOR_A
from audit_helpers.log.log import Log
from audit_helpers.reading.messages import as_messages
from audit_helpers.reading.result import EXACT, OWN
from audit_helpers.settings import PLAIN_COLUMNS, require_one_of

TEXTS = ("prompt", "response_a", "response_b")
# The sides are written as the rater saw them, so a reader must not turn them again. A rationale may name people.
_ONLY_IF_ASKED = ("swapped", "rationale")
_ONE_RESPONSE = {f"{name}_a": name for name in ("response", "model", "authenticity", "style")}


def corrected_table(
    plain: pd.DataFrame, corrected: Iterable[tuple[Log, Labels]], withheld: Collection[str] = ()
) -> pd.DataFrame:
    """The plain columns but those `withheld`, with `weight`, and `p_a` or for ratings `corrected_rating`.

    `plain` is the reading behind the logs. Texts are as they came: strings, or lists of chat messages.
    """
    rated = "place" in plain
    left_out = {*withheld, *_ONLY_IF_ASKED}
    table = plain[[name for name in (*PLAIN_COLUMNS, "grade") if name in plain and name not in left_out]]
    table = table.assign(**exact_texts(plain), weight=1.0)
    if rated:
        table = table.rename(columns=_ONE_RESPONSE).assign(corrected_rating=plain["rating"].astype(float))
    else:
        table["p_a"] = plain["choice"].map(SHARE_FOR_A).astype(float)
    for log, labels in corrected:
        judgments = log.tested
        table.loc[judgments.index, "weight"] = labels.weight.round(6)
        if rated:
            low, high = log.reading.scales[log.dimension]
            moved = (labels.first - judgments["first"]) * (high - low)
            table.loc[judgments.index, "corrected_rating"] += moved.round(6)
        else:
            for_a = np.where(judgments["side"] > 0, labels.first, 1 - labels.first)
            table.loc[judgments.index, "p_a"] = for_a.round(6)
    if "time" in plain and "utc_offset" in plain and plain["utc_offset"].fillna(0).any():
        table["time"] = _local_times(plain["time"], plain["utc_offset"].fillna(0))
    return table


def exact_texts(plain: pd.DataFrame) -> dict[str, pd.Series]:
    """The prompt and responses as they came. If any row is a chat, all become lists of messages."""
    texts = {name: plain[name + EXACT] for name in TEXTS if name + EXACT in plain}
    if all(pd.api.types.infer_dtype(column) in ("string", "empty") for column in texts.values()):
        return texts
    return {
        name: column.map(_as_chat("user" if name == "prompt" else "assistant"))
        for name, column in texts.items()
    }


def _as_chat(role: str) -> Callable[[object], list]:
    return lambda text: as_messages(text, role) if isinstance(text, str | list) and text else []


def extra_columns(plain: pd.DataFrame, names: Iterable[str], withheld: Collection[str] = ()) -> pd.DataFrame:
    """Columns that the user asked to keep, by their plain name or the file's own."""
    hidden = {*withheld, *TEXTS, "swapped"}
    known = {
        name: name
        for name in (*PLAIN_COLUMNS, "grade", "file", "row")
        if name in plain and name not in hidden
    }
    known |= {name.removeprefix(OWN): name for name in plain if name.startswith(OWN)}
    for name in names:
        require_one_of(name, list(known), "column that --keep can write")
    return pd.DataFrame({name: plain[known[name]] for name in names}, index=plain.index)


def _local_times(time: pd.Series, utc_offset: pd.Series) -> pd.Series:
    """As ISO 8601 text, since one column of timestamps cannot hold several zones and the hour is a state."""
    local = time.dt.tz_localize(None) + pd.to_timedelta(utc_offset, unit="min")
    zones = {
        offset: "{}{:02}:{:02}".format("-" if offset < 0 else "+", *divmod(round(abs(offset)), 60))
        for offset in utc_offset.unique()
    }
    return local.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").str.removesuffix(".000000") + utc_offset.map(zones)
