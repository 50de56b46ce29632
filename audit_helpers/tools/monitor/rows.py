"""A delivery as the history keeps it, in numbers and salted hashes, and those rows as a log again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
import pandas as pd

from audit_helpers.design.panel import LATER_SESSIONS
from audit_helpers.log.disclosure import UNRECORDED, group_names
from audit_helpers.log.log import Log
from audit_helpers.log.sessions import measure_states
from audit_helpers.log.tables import ENDS, SHARE_FOR_A, Tables
from audit_helpers.reading import Reading
from audit_helpers.reading.names import as_a_spreadsheet_saves
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings

_MEASURED = (
    *("side", "first", "grade", "rating", "duration", "utc_offset"),
    *("prompt_length", "rationale_words", "skipped_before"),
)
_WHERE_GIVEN = ("prelabel", "review", "copied", "copied_by_chance")
TEAM, BY = "team", "by:"
"""The column of teams, and the start of the name of each other column of groups."""
SENTINEL_OF = "sentinel:"
"""Before a style, it names the column of `styled_side` for that style's sentinels."""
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
    machines: tuple[str, ...] = ()
    """The ids under which only models answered."""
    with_rejected: "Delivery | None" = None
    """The same files, read as if nothing in them had been rejected."""


def measured_columns(judgments: pd.DataFrame) -> list[str]:
    """The numbers that the estimator needs. A rating's rival is the mean of its delivery, which is not kept."""
    columns = [name for name in _MEASURED if name in judgments]
    for end in ["first"] if "rating" in judgments else ENDS:
        scores = [name for name in ends_of(judgments, end) if name not in (*FAMILIES, "model", "key")]
        columns += [f"{name}_{end}" for name in scores]
    return columns


def ends_of(judgments: pd.DataFrame, end: str) -> list[str]:
    """What is known of each item's first, or second, response."""
    sided = [name for name in judgments if name.endswith(f"_{end}") and not name.startswith(BY)]
    return [name.removesuffix(f"_{end}") for name in sided]


def group_columns(rows: pd.DataFrame) -> list[str]:
    """Those that hold any group."""
    columns = [name for name in rows if name == TEAM or name.startswith(BY)]
    return [name for name in columns if (rows[name] != NOT_GIVEN).any()]


def groups_of(log: Log) -> dict[str, pd.Series]:
    """Each row's group, in each column of groups, by the history's name for that column."""
    groups = {}
    for column in log.group_columns:
        values = pd.concat([log.along(dimension).column(column) for dimension in log.dimensions])
        names = group_names(values.to_frame(column), column).replace(UNRECORDED, "")
        is_team = column in (TEAM, log.reading.columns.get(TEAM))
        groups[TEAM if is_team else BY + column] = names.loc[log.every_dimension.index]
    return groups


def answer_for_a(rows: pd.DataFrame) -> pd.Series:
    """From -0.5 to 0.5, whichever response is `first`."""
    return (rows["first"] - 0.5) * rows["side"]


def compact(delivery: Delivery, salt: bytes) -> pd.DataFrame:
    """A row a judgment and dimension. `slot` is the same whenever that judgment is delivered again."""
    log = delivery.log
    judgments = log.every_dimension
    blank = pd.Series("", judgments.index)
    rows = judgments.filter([*measured_columns(judgments), *_WHERE_GIVEN]).astype("float32")
    if "gold" in judgments:
        gold = judgments["gold"].map(SHARE_FOR_A) if log.kind == "pairs" else judgments["gold"]
        rows["gold"] = pd.to_numeric(gold.astype(object), errors="coerce").astype("float32")
    if delivery.swapped is not None:
        rows["swapped"] = delivery.swapped.fillna(False).astype("float32")
    rows["dimension"] = judgments["dimension"].astype(str)
    rows["tested"] = (judgments["left_out"] == "").to_numpy(dtype=bool)
    rows["simulated"] = bool(log.simulated)
    rows["rater"] = salted_raters(log.rater_ids, salt)[judgments["rater"].to_numpy()]
    rows["order"] = judgments["order"].astype(float) if "order" in judgments else np.nan
    if "time" in judgments:
        rows["time"] = judgments["time"].dt.as_unit("us")
    sessions = blank if delivery.session_names is None else delivery.session_names.loc[judgments.index]
    rows["session"] = salted(sessions, salt, "session")
    rows["session_rank"] = np.asarray(judgments.get("declared_session", 0), dtype="int32")
    for column, names in ({TEAM: blank} | groups_of(log)).items():
        rows[column] = salted_teams(names, salt)
    for end in ENDS:
        rows[f"model_{end}"] = salted(judgments.get(f"model_{end}", blank), salt, "model")
    rows["content"] = _content(judgments, salt)
    _identify(rows, log, salt)
    return rows.reset_index(drop=True)


def _identify(rows: pd.DataFrame, log: Log, salt: bytes) -> None:
    """Add the hashes of each row's item, slot, responses and ranking. Stored histories depend on every step."""
    judgments = log.every_dimension
    name = salted(judgments.get("item_name", pd.Series("", judgments.index)), salt, "item")
    shown = mixed(rows["content"], rows["model_first"] + rows["model_second"])
    identified = (name != NOT_GIVEN) | (rows["content"] != NOT_GIVEN).to_numpy()
    # Item ids may restart with each delivery. Where there are no texts, the scores tell the pairs apart.
    own = ["custom"] if log.built_in_score else ["authenticity", "custom"]
    scores = [f"{style}_{end}" for style in own for end in ENDS if f"{style}_{end}" in rows]
    pair = mixed(name, shown, *(whole(rows[score], SCORE_DIGITS) for score in scores))
    if "time" in rows:
        moment = mixed(rows["time"].dt.as_unit("s").array.asi8)
        look = mixed(rows["rater"], moment, np.where(name != NOT_GIVEN, name, pair))
    else:
        look = mixed(rows["rater"], rows["session"], whole(rows["order"], 6), pair)
    dimension = salted(rows["dimension"].str.casefold(), salt, "dimension")
    # Rows that nothing tells apart, such as a page without item ids, are numbered.
    alike = ~identified | ("time" not in rows and rows["order"].isna().to_numpy())
    order = np.argsort(rows["first"].to_numpy()[alike])
    by_choice = pd.Series(mixed(look, dimension))[alike].iloc[order]
    number = by_choice.groupby(by_choice).cumcount().reindex(range(len(rows)), fill_value=0)
    look = mixed(look, number)
    rows["item"] = np.where(identified, pair, look)
    if "pair_key" in judgments:
        # As in the log, the same texts are one item whatever their ids, unless they are mere stand-ins.
        written = rows["content"] != NOT_GIVEN
        if judgments.loc[written, "item"].nunique() == rows.loc[written, "content"].nunique():
            rows["item"] = np.where(written, rows["content"], rows["item"])
    if log.sentinel_key:
        is_sentinel = judgments["sentinel"] >= 0
        for kept, given in {SENTINEL_OF + log.sentinel_key.style: "styled_side", "mirror": "mirror"}.items():
            rows[kept] = judgments[given].where(is_sentinel).astype("float32")
        # Each look at a sentinel is an item, so that it waits for no later week's looks.
        rows["item"] = np.where(is_sentinel, look, rows["item"])
    rows["slot"] = mixed(look, dimension)
    rows[list(ENDS.values())] = _responses(judgments, rows["item"], salt)
    is_shared = judgments.duplicated(["answer", "dimension"], keep=False)
    if is_shared.any():
        lowest = pd.Series(look, judgments.index).groupby(judgments["answer"]).transform("min")
        rows["ranking"] = np.where(is_shared, lowest, np.uint64(NOT_GIVEN))


def salted(names: pd.Series, salt: bytes, kind: str) -> np.ndarray:
    """A keyed BLAKE2 hash of each name. 001 and 1 are one name, unless these hold both."""
    codes, distinct = pd.factorize(names)
    if pd.api.types.is_string_dtype(distinct):
        saved = distinct.map(as_a_spreadsheet_saves)
        distinct = saved.where(~saved.duplicated(keep=False), distinct)

    def digest(name: object) -> bytes:
        text = str(name).encode(errors="replace")
        return blake2b(text, digest_size=8, key=salt, person=kind.encode()).digest() if text else bytes(8)

    digests = b"".join(map(digest, distinct.tolist()))
    return np.frombuffer(digests + bytes(8), dtype="<u8")[codes]  # A missing name has the code -1.


def salted_raters(ids: Sequence[str], salt: bytes) -> np.ndarray:
    return salted(pd.Series(ids, dtype=str).str.casefold(), salt, "rater")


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


def whole(values: pd.Series, digits: int) -> np.ndarray:
    """Rounded numbers in the form that `mixed` takes."""
    rounded = values.to_numpy(dtype=float).round(digits) + 0.0  # Adding turns -0.0 into 0.0.
    return np.where(np.isnan(rounded), np.inf, rounded).view("uint64")


def _responses(judgments: pd.DataFrame, items: pd.Series, salt: bytes) -> np.ndarray:
    """A hash of each end's response, which links the pairs that share it: of its text, or else of its first item."""
    if "pair_key" in judgments:
        return np.column_stack([salted(judgments[f"key_{end}"], salt, "texts") for end in ENDS])
    numbers = judgments[list(ENDS.values())].to_numpy()
    lowest = pd.Series(_own_responses(items).ravel()).groupby(numbers.ravel()).transform("min")
    return lowest.to_numpy().reshape(numbers.shape)


def _own_responses(items: pd.Series) -> np.ndarray:
    """As if no two items shared a response."""
    return np.column_stack([mixed(items, np.full(len(items), end)) for end in range(len(ENDS))])


def _content(judgments: pd.DataFrame, salt: bytes) -> np.ndarray:
    """The texts, or the prompt where the responses are known only by their models."""
    if "pair_key" in judgments:
        written = judgments["key_first"] != judgments["key_second"]
        if "rating" in judgments:
            written = judgments["length_first"] > 0
        return np.where(written, salted(judgments["pair_key"], salt, "texts"), np.uint64(NOT_GIVEN))
    if "model_first" in judgments and "prompt_key" in judgments:
        prompted = judgments["prompt_length"] > 0
        return np.where(prompted, salted(judgments["prompt_key"], salt, "texts"), np.uint64(NOT_GIVEN))
    return np.zeros(len(judgments), dtype="uint64")


_MODELS = ["model_first", "model_second"]


def with_states(rows: pd.DataFrame, earlier_looks: np.ndarray, session_gap: float) -> pd.DataFrame:
    """Kept rows as a log's judgments. `earlier_looks` is how many each row's rater had had before these."""
    judgments = rows.astype(dict.fromkeys(rows.select_dtypes("float32"), float)).drop(columns="session")
    if (rows["session"] != NOT_GIVEN).any():
        judgments["declared_session"] = np.unique(rows["session"], return_inverse=True)[1]
    kept = rows.reindex(columns=list(ENDS.values()), fill_value=np.uint64(NOT_GIVEN)).to_numpy("uint64")
    responses = np.where(kept == NOT_GIVEN, _own_responses(rows["item"]), kept)  # Formats 1 and 2 have none.
    judgments[list(ENDS.values())] = np.unique(responses, return_inverse=True)[1].reshape(responses.shape)
    for name in ("rater", "item"):
        judgments[name] = np.unique(rows[name], return_inverse=True)[1]
    states = measure_states(judgments, session_gap)
    # With one session a rater, career and position rise together however long the career already was.
    if "career" in states and (states["career"] > states["position"]).mean() >= LATER_SESSIONS:
        states["career"] = states["career"] + earlier_looks
    return pd.concat([judgments, states], axis=1)


def as_log(
    judgments: pd.DataFrame,
    groups: pd.DataFrame,
    settings: Settings,
    styles: Mapping[str, Style],
    sides_recorded: bool,
) -> Log:
    """`groups` are in the log's `by` setting, under the names that the history's rows give them."""
    judgments = _with_models(_as_ratings(judgments) if "rating" in judgments else _as_pairs(judgments))
    reasons = ["identical or empty responses", ""]
    left_out = pd.Categorical.from_codes(judgments["tested"].astype(int), reasons)
    repeat = judgments.duplicated(["dimension", "rater", "item"])
    judgments = judgments.assign(left_out=left_out, repeat=repeat)
    if (side := judgments.get(SENTINEL_OF + settings.style)) is not None:
        pair = np.where(side.notna(), pd.factorize(judgments["content"])[0], -1)
        judgments = judgments.assign(sentinel=pair, styled_side=side)
    if "skipped_before" in judgments:
        judgments["skipped_before"] = judgments["skipped_before"] == 1
    scored = {*STYLES, settings.style, *ends_of(judgments, "first")}
    return Log(
        tables=Tables(judgments, given=groups.astype(str).add_prefix(OWN)),
        dimension=str(judgments["dimension"].iloc[0]),
        settings=replace(settings, by=tuple(groups)),
        reading=Reading(judgments.iloc[:0], sides_recorded=sides_recorded),
        styles={name: style for name, style in styles.items() if name in scored},
    )


def _as_pairs(judgments: pd.DataFrame) -> pd.DataFrame:
    for_a = np.sign(answer_for_a(judgments)).astype(int)
    judgments = judgments.assign(choice=pd.Categorical.from_codes(for_a + 1, ["b", "tie", "a"]))
    if "gold" in judgments:
        judgments["gold"] = judgments["gold"].map({share: side for side, share in SHARE_FOR_A.items()})
    return judgments


def _as_ratings(judgments: pd.DataFrame) -> pd.DataFrame:
    """A rated response is compared with the mean response of these rows, whichever deliveries brought them."""
    rivals = {}
    for name in ends_of(judgments, "first"):
        own = judgments[f"{name}_first"]
        rivals[f"{name}_second"] = own if name in ("emotional", "covered", "model") else own.mean()
    return judgments.assign(**rivals, place=judgments["first"])


def _with_models(judgments: pd.DataFrame) -> pd.DataFrame:
    """The history does not know their names."""
    hashes = judgments[_MODELS].to_numpy()
    if (hashes == NOT_GIVEN).all():
        return judgments.drop(columns=_MODELS)
    distinct, codes = np.unique(hashes, return_inverse=True)
    names = np.array(["" if known == NOT_GIVEN else f"model {at + 1}" for at, known in enumerate(distinct)])
    first, second = names[codes.reshape(hashes.shape)].T
    return judgments.assign(model_first=first, model_second=second)
