"""Turn a reading whose texts have been scored into a log.

An item is recognised whichever way round it was shown, and every judgment is turned to one orientation.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.log.definitions import note_far_out, with_own_scores, without_far_out_scores
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.log.sentinels import NO_KEY, read_key, sentinel_columns
from audit_helpers.log.sessions import lowest_of_answer, with_states
from audit_helpers.log.states import STATE_MEASURES
from audit_helpers.log.tables import SHARE_FOR_A, Sides, Tables, ends_of_scale, turned
from audit_helpers.reading import Reading
from audit_helpers.reading.cells import hash_texts
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.scoring.texts import BUILT_IN_PARTS, combine_keys, unordered_key
from audit_helpers.settings import Settings, require_one_of

_CARRIED = (
    *("choice", "grade", "rating", "dimension", "time", "utc_offset", "order", "duration", "gold", "answer"),
    *("team", "language", "group", "prompt_key", "prompt_length", "rationale_words", "skipped_before"),
    *STATE_MEASURES,
    *(f"{measure}_group" for measure in STATE_MEASURES),
)
# Where raters meet the same texts this often under different ids, the texts only stand in for the items.
MOST_LOOKS = 2
_PLACING = ("file", "row", "attention_check")
_NOT_A_MARK = ("", "0", "false", "no")


def build_log(
    reading: Reading, pairs: pd.DataFrame, settings: Settings, styles: Mapping[str, Style] = STYLES
) -> Log:
    """From a reading whose texts went through a `TextMeasurer`, and that measurer's sample of `pairs`."""
    reading, styles = with_own_scores(reading, styles, settings)
    key = read_key(settings.sentinel_key) if settings.sentinel_key else None
    if key and key.style not in styles:  # Sentinels need no score.
        styles = {**styles, key.style: Style.named(key.style)}
    require_one_of(settings.style, styles, "style")
    plain, notes = reading.judgments, reading.notes
    if rated := "place" in plain:
        plain = plain.assign(**{name[:-1] + "b": plain[name] for name in plain if name.endswith("_a")})
    is_machine = plain.get("machine", pd.Series(False, plain.index)).fillna(False).astype(bool)
    rows = pd.concat([plain.filter(_CARRIED), _orient_items(plain, reading, styles)], axis=1)
    rows["rater"], rater_ids = _number_people_first(plain["rater"], is_machine)
    rows["item"], _ = _number_people_first(rows["item_key"], is_machine)
    if "item" in plain:
        rows["item_name"] = plain["item"]
    if sentinels := sentinel_columns(rows, key):
        rows = rows.assign(**sentinels)
        reading = reading if key else replace(reading, warnings=(*reading.warnings, NO_KEY))

    people = rows[~is_machine] if is_machine.any() else rows
    if "session" in plain:
        people = people.assign(declared_session=_in_natural_order(plain.loc[people.index, "session"]))
    people, far_out = _without_far_out_states(people)
    people = _with_looks(with_states(people, settings.session_gap))
    if "rationale_key" in plain and "career" in people:
        people = people.join(_copying(people, plain["rationale_key"]))
    machines = _with_looks(rows[is_machine], after=len(people))
    # A judge is named in shared output, so a model that answered under a person's id does not go by it.
    judges = plain.loc[is_machine, "rater"]
    machines["judge"] = judges.astype(str).mask(judges.isin(rater_ids), "a model on raters' accounts")

    measured, own = _response_columns(plain, styles)
    for name in [name for name in own if name in styles]:
        own[name], note = without_far_out_scores(name, own[name], rated)
        far_out += note
    marks = plain["simulated"].dropna().unique() if "simulated" in plain else []
    given = [name for name in reading.judgments if name.startswith(OWN) or name in _PLACING]
    tables = Tables(people, machine_answers=machines, given=reading.judgments[given], pairs=pairs)
    log = Log(
        tables=tables.with_scores(measured | own, varying=own),
        dimension=_primary(reading.primary, people, settings),
        settings=settings,
        reading=replace(reading, judgments=reading.judgments.iloc[:0].copy(), notes=notes + far_out),
        simulated="\n".join(sorted(str(mark) for mark in marks if str(mark).lower() not in _NOT_A_MARK)),
        rater_ids=tuple(rater_ids),
        styles=styles,
        sentinel_key=key,
    )
    for name in settings.by:
        log.column(name)  # A mistyped one is refused now, and not when the report is half made.
    return log


def _number_people_first(values: pd.Series, is_machine: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each value's number, and people's values. Adding a judge to a log then changes none of people's numbers."""
    codes, distinct = pd.factorize(values, sort=True)
    of_people = np.bincount(codes[~is_machine], minlength=len(distinct)) > 0
    return np.argsort(np.argsort(~of_people, kind="stable"))[codes], distinct[of_people]


def _primary(chosen: str, people: pd.DataFrame, settings: Settings) -> str:
    """A dimension that few people answered gives way to the largest, unless the user named it."""
    raters = people.groupby("dimension")["rater"].nunique()
    if settings.dimension or raters.get(chosen, 0) >= SMALLEST_GROUP or not raters.max() >= SMALLEST_GROUP:
        return chosen
    return str(raters.idxmax())


def _with_looks(rows: pd.DataFrame, after: int = 0) -> pd.DataFrame:
    """With `repeat`, true after a rater's first look at an item, and a number for each `answer`.

    The dimensions of a look share its number, as do the pairs of a ranking. The order of the rows plays no part.
    """
    look, when = ["dimension", "rater", "item"], ["career"] if "career" in rows else ["time", "order"]
    recurring = rows[rows.duplicated(look, keep=False)]
    in_order = recurring.sort_values([name for name in (*when, "side", "first") if name in rows])
    earlier = in_order.groupby(look).cumcount().reindex(rows.index, fill_value=0)
    answer = rows.groupby(["rater", "item", earlier]).ngroup().astype(np.int32) + after
    if "answer" in rows:
        answer = lowest_of_answer(answer, rows["answer"])
    return rows.assign(repeat=earlier > 0, answer=answer)


def _copying(people: pd.DataFrame, rationale_keys: pd.Series) -> pd.DataFrame:
    """Whether each rationale is one that its rater gave earlier on another item, and the chance of that."""
    written = people.loc[(people["rationale_words"] > 0) & people["career"].notna()]
    task = lowest_of_answer(written["item"], written["answer"])
    rows = written[["rater", "career", "answer"]].assign(key=rationale_keys.loc[written.index], item=task)
    once = rows.drop_duplicates(["answer", "key"]).sort_values(["career", "answer", "key"])
    first_use = once.groupby(["rater", "key"])[["career", "item"]].transform("first")
    copied = (once["career"] > first_use["career"]) & (once["item"] != first_use["item"])
    once["copied"] = copied.astype(float)
    once["copied_by_chance"] = once["key"].astype(float).groupby(once["rater"]).transform(_chance_of_a_repeat)
    found = once.set_index(["answer", "key"])[["copied", "copied_by_chance"]]
    return rows[["answer", "key"]].join(found, on=["answer", "key"])[found.columns]


def _chance_of_a_repeat(rationales: pd.Series) -> np.ndarray:
    """At each place in a rater's work, had the same rationales come in a random order."""
    uses, how_many = np.unique(rationales.value_counts(), return_counts=True)
    still_to_come = 1 - np.arange(len(rationales))[:, None] / len(rationales)
    return 1 - still_to_come ** (uses - 1) @ (uses * how_many) / len(rationales)


def _without_far_out_states(people: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    notes: tuple[str, ...] = ()
    for name in people.columns.intersection(STATE_MEASURES):
        values = people[name]
        low, high = values.quantile([0.1, 0.9])
        far = ((values < 2 * low - high) | (values > 2 * high - low)) & (high > low)
        people, notes = people.assign(**{name: values.mask(far)}), notes + note_far_out(name, far)
    return people, notes


def _in_natural_order(names: pd.Series) -> np.ndarray:
    """Numbered so that s2 comes before s10."""
    codes, distinct = pd.factorize(names.fillna(""))
    padded = pd.Series(distinct).str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    return padded.rank(method="first").to_numpy()[codes]


def _orient_items(plain: pd.DataFrame, reading: Reading, styles: Collection[str]) -> pd.DataFrame:
    """One row a judgment, in terms of the item's `first` and `second` response.

    `side` is 1 where `first` was shown as a, else -1. `first` is the share of the choice that it got, and so are
    `prelabel` and `review`. `left_out` is empty, or the reason why the tests skip the judgment.

    A rated response is a pair with itself, whose share is its place on the scale.
    """
    rated, has_texts = "place" in plain, _has_texts(plain)
    side = pd.Series(_side(plain, styles), plain.index)
    item_key = _item_key(plain, has_texts)
    left_out = _reason_left_out(plain, has_texts, rated)
    rows = pd.DataFrame({"item_key": item_key, "side": side, "left_out": left_out})
    shares = {"first": plain["place"] if rated else plain["choice"].map(SHARE_FOR_A)}
    for name in plain.columns.intersection(["prelabel", "review"]):
        if rated:
            low, high = ends_of_scale(plain["dimension"], reading)
            shares[name] = (pd.to_numeric(plain[name], errors="coerce") - low) / (high - low)
        else:
            shares[name] = plain[name].map(SHARE_FOR_A)
    for name, for_a in shares.items():
        rows[name] = turned(side, for_a.astype(float), 1 - for_a.astype(float))[0]
    if _has_both(plain, "score"):  # The rater gave these, so they belong to the answer.
        rows["score_first"], rows["score_second"] = turned(side, plain["score_a"], plain["score_b"])

    # Without its text, a response is known only as one end of its item.
    first, second = item_key, item_key if rated else ~item_key
    if has_texts.any():
        keys = [key.to_numpy() for key in turned(side, plain["key_a"], plain["key_b"])]
        rows["pair_key"] = keys[0] if rated else combine_keys(*keys)
        first, second = np.where(has_texts, keys, [first, second])
    return rows.assign(first_response=first, second_response=second)


def _response_columns(
    plain: pd.DataFrame, styles: Collection[str]
) -> tuple[dict[str, Sides], dict[str, Sides]]:
    """What is known of the responses a and b: that which follows from their texts, and that which the log gave."""
    measured = {}
    if _has_texts(plain).any():
        # The parts of the built-in score go with it, where the user's own replaces it.
        unwanted = ("empty", *(BUILT_IN_PARTS if _has_both(plain, "authenticity") else ()))
        scored = plain.columns.str.extract("^text_(.+)_a$", expand=False).dropna()
        measured = {name: f"text_{name}" for name in scored if name not in unwanted} | {"key": "key"}
    given = {name: name for name in (*styles, "model")} | {"custom": "style"}

    def sides(stems: Mapping[str, str]) -> dict[str, Sides]:
        return {name: (plain[f"{s}_a"], plain[f"{s}_b"]) for name, s in stems.items() if _has_both(plain, s)}

    return sides(measured), sides(given)


def _has_texts(plain: pd.DataFrame) -> np.ndarray:
    if "key_a" not in plain:
        return np.zeros(len(plain), dtype=bool)
    return ((plain["text_empty_a"] == 0) | (plain["text_empty_b"] == 0)).to_numpy()


def _has_both(plain: pd.DataFrame, name: str) -> bool:
    return f"{name}_a" in plain and f"{name}_b" in plain


def _side(plain: pd.DataFrame, styles: Collection[str]) -> np.ndarray:
    side = np.zeros(len(plain))
    for name in dict.fromkeys(("key", "model", "authenticity", "style", *styles)):
        if _has_both(plain, name):
            a, b = plain[f"{name}_a"], plain[f"{name}_b"]
            side = np.where(side != 0, side, (a < b).to_numpy(dtype=float) - (a > b).to_numpy(dtype=float))
    return np.where(side == 0, 1.0, side)


def _item_key(plain: pd.DataFrame, has_texts: np.ndarray) -> np.ndarray:
    """The same texts are one item whatever their ids, and an id that covers several pairs is split."""
    content = models = np.zeros(len(plain), dtype="uint64")
    known = has_texts.copy()
    if _has_both(plain, "model"):
        content = models = unordered_key(*(hash_texts(plain[f"model_{side}"].fillna("")) for side in "ab"))
        if "prompt_key" in plain:
            content = combine_keys(content, plain["prompt_key"].to_numpy())
            known |= (plain["prompt_length"] > 0).to_numpy()
    if has_texts.any():
        texts = unordered_key(plain["key_a"].to_numpy(), plain["key_b"].to_numpy())
        content = np.where(has_texts, texts, content)
    if "item" in plain:
        named = plain["item"].fillna("")
        with_id = combine_keys(content, hash_texts(named))
        by_texts = has_texts.any() and not _texts_stand_in(plain, content, with_id)
        # Other models that happened to write the same texts were set as another comparison, and stay one.
        content = np.where(has_texts & by_texts, combine_keys(content, models), with_id)
        known |= (named != "").to_numpy()
    return np.where(known, content, pd.util.hash_array(np.arange(len(plain))))


def _texts_stand_in(plain: pd.DataFrame, texts: np.ndarray, with_id: np.ndarray) -> bool:
    """As where every row's responses are "Image 1" and "Image 2"."""
    if len(pd.unique(texts)) * MOST_LOOKS >= len(pd.unique(with_id)):
        return False
    looks = pd.DataFrame({"rater": plain["rater"], "texts": texts, "id": with_id}).drop_duplicates()
    return len(looks) > MOST_LOOKS * len(looks.drop_duplicates(["rater", "texts"]))


def _reason_left_out(plain: pd.DataFrame, has_texts: np.ndarray, rated: bool) -> np.ndarray:
    reason = np.full(len(plain), "", dtype=object)
    if has_texts.any():
        identical = has_texts & (plain["key_a"] == plain["key_b"]) & (not rated)
        if _has_both(plain, "authenticity"):  # The texts may be stand-ins, and the scores real.
            identical &= ~((plain["authenticity_a"] - plain["authenticity_b"]).abs() > 0)
        reason[identical] = "identical responses"
        empty = (plain["text_empty_a"] + plain["text_empty_b"] > 0).to_numpy()
        # With scores of the user's own, a row without texts can still be tested.
        reason[empty & has_texts if _has_both(plain, "authenticity") else empty] = "an empty response"
    if "attention_check" in plain:
        reason[plain["attention_check"].fillna(False).to_numpy(dtype=bool)] = "an attention check"
    return reason
