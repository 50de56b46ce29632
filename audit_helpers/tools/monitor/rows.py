"""A delivery as the history keeps it: numbers and salted hashes, with no text and no ids."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.measuring.log import Log
from audit_helpers.reading.names import as_a_spreadsheet_saves
from audit_helpers.settings import STYLES

SCORES = tuple(f"{style}_{end}" for style in STYLES for end in ("first", "second"))
_MEASURED = (
    *("side", "first", "duration", "utc_offset", "prompt_length", *SCORES),
    *("emotional_first", "emotional_second", "covered_first", "covered_second"),
)
NOT_GIVEN = 0
"""The hash of an empty name."""
# Exports of one log differ in how many digits they keep.
SCORE_DIGITS = 3


@dataclass(frozen=True, eq=False)
class Delivery:
    log: Log
    session_names: pd.Series | None
    """As the log spells them. A `Log` only numbers them, which cannot join a session across deliveries."""
    swapped: pd.Series | None = None


def measured_columns(judgments: pd.DataFrame) -> list[str]:
    return [name for name in _MEASURED if name in judgments]


def compact(delivery: Delivery, salt: bytes) -> pd.DataFrame:
    """A row a judgment and dimension. `slot` is the same whenever that judgment is delivered again."""
    log = delivery.log
    judgments = log.every_dimension
    blank = pd.Series("", judgments.index)
    rows = judgments[measured_columns(judgments)].astype("float32")
    if delivery.swapped is not None:
        rows["swapped"] = delivery.swapped.fillna(False).astype("float32")
    rows["dimension"] = judgments["dimension"].astype(str)
    rows["tested"] = (judgments["left_out"] == "").to_numpy(dtype=bool)
    rows["simulated"] = bool(log.simulated)
    raters = pd.Series(log.rater_ids, dtype=str).str.casefold()
    rows["rater"] = salted(raters, salt, "rater")[judgments["rater"].to_numpy()]
    rows["order"] = judgments["order"].astype(float) if "order" in judgments else np.nan
    if "time" in judgments:
        rows["time"] = judgments["time"].dt.as_unit("us")
    sessions = blank if delivery.session_names is None else delivery.session_names
    rows["session"] = salted(sessions, salt, "session")
    rows["session_rank"] = np.asarray(judgments.get("declared_session", 0), dtype="int32")
    rows["team"] = salted_teams(judgments.get("team", blank), salt)
    for end in ("first", "second"):
        rows[f"model_{end}"] = salted(judgments.get(f"model_{end}", blank), salt, "model")
    rows["content"] = _content(judgments, salt)

    name = salted(judgments.get("item_name", blank), salt, "item")
    shown = mixed(rows["content"], rows["model_first"] + rows["model_second"])
    identified = (name != NOT_GIVEN) | (rows["content"] != NOT_GIVEN).to_numpy()
    # Item ids may restart with each delivery. Where there are no texts, the scores tell the pairs apart.
    own = [s for s in SCORES if s.startswith("custom") or (s.startswith("auth") and not log.built_in_score)]
    pair = mixed(name, shown, *(_whole(rows[s], SCORE_DIGITS) for s in own if s in rows))
    if "time" in rows:
        moment = mixed(rows["time"].dt.as_unit("s").array.asi8)
        look = mixed(rows["rater"], moment, np.where(name != NOT_GIVEN, name, pair))
    else:
        look = mixed(rows["rater"], rows["session"], _whole(rows["order"], 6), pair)
    dimension = salted(rows["dimension"].str.casefold(), salt, "dimension")
    # Rows that nothing tells apart, such as a page without item ids, are numbered.
    alike = ~identified | ("time" not in rows and rows["order"].isna().to_numpy())
    by_choice = pd.Series(mixed(look, dimension))[alike].iloc[np.argsort(rows["first"].to_numpy()[alike])]
    number = by_choice.groupby(by_choice).cumcount().reindex(range(len(rows)), fill_value=0)
    look = mixed(look, number)
    rows["item"] = np.where(identified, pair, look)
    if "pair_key" in judgments:  # The same texts are one pair, whatever their ids.
        rows["item"] = np.where(rows["content"] != NOT_GIVEN, rows["content"], rows["item"])
    rows["slot"] = mixed(look, dimension)
    return rows.reset_index(drop=True)


def salted(names: pd.Series, salt: bytes, kind: str) -> np.ndarray:
    """A keyed BLAKE2 hash of each name. 001 and 1 are one name, unless these hold both."""
    codes, distinct = pd.factorize(names)
    if pd.api.types.is_string_dtype(distinct):
        saved = distinct.map(as_a_spreadsheet_saves)
        distinct = saved.where(~saved.duplicated(keep=False), distinct)
    digests = b"".join(
        hashlib.blake2b(
            str(name).encode(errors="replace"), digest_size=8, key=salt, person=kind.encode()
        ).digest()
        if name != ""
        else bytes(8)
        for name in distinct.tolist()
    )
    return np.frombuffer(digests + bytes(8), dtype="<u8")[codes]  # A missing name has the code -1.


def salted_teams(names: pd.Series, salt: bytes) -> np.ndarray:
    return salted(names.astype(str).str.casefold(), salt, "team")


def mixed(*columns: pd.Series | np.ndarray) -> np.ndarray:
    """One hash of several whole numbers, by SplitMix64. It is stored, so no library's upgrade may change it."""
    total = np.zeros(len(columns[0]), dtype="uint64")
    for column in columns:
        total = total + np.asarray(column).astype("uint64") + np.uint64(0x9E3779B97F4A7C15)
        total = (total ^ (total >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        total = (total ^ (total >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        total ^= total >> np.uint64(31)
    return total


def _whole(values: pd.Series, digits: int) -> np.ndarray:
    rounded = values.to_numpy(dtype=float).round(digits) + 0.0  # Adding turns -0.0 into 0.0.
    return np.where(np.isnan(rounded), np.inf, rounded).view("uint64")


def _content(judgments: pd.DataFrame, salt: bytes) -> np.ndarray:
    """The texts, or the prompt where the responses are known only by their models."""
    if "pair_key" in judgments:
        written = judgments["key_first"] != judgments["key_second"]
        return np.where(written, salted(judgments["pair_key"], salt, "texts"), np.uint64(NOT_GIVEN))
    if "model_first" in judgments and "prompt_key" in judgments:
        prompted = judgments["prompt_length"] > 0
        return np.where(prompted, salted(judgments["prompt_key"], salt, "texts"), np.uint64(NOT_GIVEN))
    return np.zeros(len(judgments), dtype="uint64")
